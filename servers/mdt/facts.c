// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/facts.h"

#include <sys/param.h>
#include "servers/mdt/access.h"
#include "servers/mdt/canvass.h"
#include "servers/mdt/reserve.h"

static int find_name(struct mdt *mdt, struct mdt_request *request,
		     const struct weft_question *question, struct mdt_entry *entry)
{
	int status = mdt_entry_place(mdt, le64_to_cpu(question->ino), mdt_tail(question), entry);

	if (status == -EREMOTE)
		return mdt_await_shard(mdt, request, entry->dir);
	if (status)
		return status == -ESTALE ? -ENOENT : status;
	return mdt_await_name(mdt, request, entry) ?:
		       mdt_see(mdt, request, entry->dir, WEFT_CONTENT, WEFT_NONE);
}

int mdt_serve_ask(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_question *question =
		mdt_request_find(request, WEFT_REC_QUESTION, sizeof(*question));
	struct mdt_entry entry = { 0 };
	struct mdt_inode *inode;
	struct weft_fact *fact;
	int status;

	if (!question)
		return MDT_MALFORMED;
	if (le32_to_cpu(question->flags) & ~WEFT_QUESTION_SUM)
		return -EOPNOTSUPP;
	if (question->flags) {
		status = mdt_piece_get(mdt, le64_to_cpu(question->ino), &inode) ?:
				 mdt_await_names(mdt, request, inode);
	} else if (mdt_tail(question).size) {
		status = find_name(mdt, request, question, &entry);
		inode = entry.dir;
	} else {
		status = mdt_inode_get(mdt, le64_to_cpu(question->ino), &inode) ?:
				 mdt_see(mdt, request, inode, WEFT_IDENTITY, WEFT_NONE);
	}
	if (status)
		return status;
	mdt_saw(mdt, inode->written);
	fact = mdt_reply_add(request, WEFT_REC_FACT, sizeof(*fact));
	*fact = (struct weft_fact){
		.attr = inode->stored.attr,
		.ino = cpu_to_le64(entry.ino),
		.type = cpu_to_le32(entry.type),
		.rights = cpu_to_le16(mdt_access_rights(mdt, &question->scope, inode)),
		.flags = cpu_to_le16(entry.bucket ? WEFT_FACT_HELD : 0),
	};
	mdt_directory_write(&request->reply, inode);
	return 0;
}

/* Its coordinator has reserved the tree, so no parent is about to change. */
int mdt_serve_climb(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_climb *climb = mdt_request_find(request, WEFT_REC_CLIMB, sizeof(*climb));
	struct weft_climb *reached;
	uint64_t ino;

	if (!climb)
		return MDT_MALFORMED;
	ino = le64_to_cpu(climb->ino);
	for (uint64_t depth = 0; ino != le64_to_cpu(climb->avoid); depth++) {
		struct mdt_inode *dir;
		int error;

		if (ino == WEFT_ROOT_INO || mdt_is_far(mdt, ino)) {
			reached = mdt_reply_add(request, WEFT_REC_CLIMB, sizeof(*reached));
			*reached = (struct weft_climb){ cpu_to_le64(ino), climb->avoid };
			return 0;
		}
		error = depth > mdt->nr_inodes ? -ELOOP : mdt_dir_get(mdt, ino, &dir);
		if (error)
			return mdt_store_damaged(mdt->store, MDT_KEY(INODE, ino, 0));
		ino = le64_to_cpu(dir->stored.parent);
	}
	return -EINVAL;
}

static void add_up(struct mdt_directory *directory, struct mdt_bytes replies)
{
	struct weft_reader reader = weft_reader(replies.data, replies.size);
	const struct weft_directory *shard;
	const struct weft_fact *fact;
	uint64_t subdirs = 0;

	directory->has_changed = false;
	while ((fact = weft_read_type(&reader, WEFT_REC_FACT, sizeof(*fact))) &&
	       (shard = weft_read_type(&reader, WEFT_REC_DIRECTORY, sizeof(*shard)))) {
		subdirs += MAX(le32_to_cpu(fact->attr.nlink), 2) - 2;
		if (mdt_directory_has_changed(shard) &&
		    le64_to_cpu(shard->mtime_set) >= le64_to_cpu(directory->stored.mtime_set) &&
		    (!directory->has_changed ||
		     mdt_time_is_after(&fact->attr.mtime, &directory->mtime))) {
			directory->has_changed = true;
			directory->mtime = fact->attr.mtime;
		}
		if (mdt_time_is_after(&fact->attr.ctime, &directory->ctime))
			directory->ctime = fact->attr.ctime;
	}
	directory->subdirs = MIN(subdirs, WEFT_LINK_MAX);
}

int mdt_ask_shards(struct mdt *mdt, struct mdt_request *request, struct mdt_inode *dir)
{
	struct weft_writer writer = mdt_peer_writer(mdt);
	struct weft_question *question;

	if (!mdt_nr_shards(dir) || !mdt_nlink(dir))
		return 0;
	if (!request->canvass) {
		question = weft_write(&writer, WEFT_REC_QUESTION, sizeof(*question), NULL, 0);
		question->ino = dir->stored.attr.ino;
		question->flags = cpu_to_le32(WEFT_QUESTION_SUM);
		mdt_canvass_begin(mdt, request, mdt_nr_shards(dir));
		for (unsigned int i = 1; i < mdt_nr_shards(dir); i++)
			mdt_canvass_ask(mdt, request->canvass, mdt_shard_mdt(dir, i), WEFT_OP_ASK,
					&writer);
	}
	if (request->canvass->nr_waiting)
		return MDT_WAIT;
	add_up(dir->directory, request->canvass->replies);
	/* A shard is gone only if the directory is about to be. */
	return request->canvass->error && request->canvass->error != -ENOENT ? -EIO : 0;
}
