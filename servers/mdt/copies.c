// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/copies.h"

#include <stdlib.h>
#include "servers/common/log.h"
#include "servers/mdt/access.h"
#include "servers/mdt/changelog.h"
#include "servers/mdt/fault.h"

#define RETRY_MS 1000

/* A copy that is behind. */
struct mdt_push {
	LIST_ENTRY(mdt_push) link;
	struct mdt_inode *dir;
	unsigned int index;
	bool is_sent;
	bool is_stale; /* it has changed again since */
	uint64_t retry_at;
};

struct weft_directory *mdt_copy_write(struct mdt *mdt, struct weft_writer *writer,
				      struct mdt_inode *dir, const struct mdt_shards *shards)
{
	struct weft_copy copy = { .attr = dir->stored.attr };
	struct weft_directory *directory;

	if (dir == mdt->root)
		copy.changelog_bytes = mdt->changelog.max_bytes;
	mdt_write_fixed(writer, WEFT_REC_COPY, &copy, sizeof(copy), dir->tail);
	directory = shards ? weft_write(writer, WEFT_REC_DIRECTORY, sizeof(*directory),
					shards->mdts, shards->count * sizeof(*shards->mdts)) :
			     mdt_directory_write(writer, dir);
	*directory = (struct weft_directory){
		.flags = cpu_to_le32(mdt_has_acl(mdt, dir) ? WEFT_DIRECTORY_HAS_ACL : 0),
	};
	if (dir->directory) {
		directory->striping = dir->directory->stored.striping;
		directory->mtime_set = dir->directory->stored.mtime_set;
	}
	return directory;
}

const struct weft_copy *mdt_copy_in(struct mdt_bytes records)
{
	const struct weft_copy *copy =
		weft_find(records.data, records.size, WEFT_REC_COPY, sizeof(*copy));

	if (!copy || !S_ISDIR(le32_to_cpu(copy->attr.mode)) ||
	    (mdt_tail(copy).size && weft_layout_fault(mdt_tail(copy).data, mdt_tail(copy).size)))
		return NULL;
	return copy;
}

bool mdt_knows_root(const struct mdt *mdt)
{
	return !mdt->config.index || (mdt->root->directory && mdt->root->directory->stored.version);
}

static struct mdt_push *find(struct mdt *mdt, uint64_t ino, unsigned int index)
{
	struct mdt_push *push;

	LIST_FOREACH(push, &mdt->pushes, link)
		if (mdt_ino(push->dir) == ino && (index == WEFT_ANY_MDT || push->index == index))
			break;
	return push;
}

static void answered(struct mdt *mdt, void *context, int status, struct mdt_bytes reply);

static void send_push(struct mdt *mdt, struct mdt_push *push)
{
	struct weft_writer writer = mdt_peer_writer(mdt);

	mdt_copy_write(mdt, &writer, push->dir, NULL)->version = cpu_to_le64(mdt_next_seq(mdt));
	push->is_sent = true;
	push->is_stale = false;
	mdt_peer_call(mdt, push->index, WEFT_OP_COPY, &writer,
		      push->dir->dirty ? mdt->next_seq : mdt->written, answered, push);
}

static void answered(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	struct mdt_push *push = context;
	struct mdt_inode *dir = push->dir;

	(void)reply;
	push->is_sent = false;
	if (status && status != -ENOENT) {
		if (!push->retry_at)
			weft_log(
				"%s: MDT%u did not take a directory's attributes, and will be asked again: %s",
				mdt->config.name, push->index, strerror(-status));
		push->retry_at = mdt->now + RETRY_MS;
		return;
	}
	if (push->is_stale) {
		send_push(mdt, push);
		return;
	}
	LIST_REMOVE(push, link);
	free(push);
	if (dir != mdt->root && !find(mdt, mdt_ino(dir), WEFT_ANY_MDT))
		mdt_store_delete(mdt->store, MDT_KEY(UNCOPIED, mdt_ino(dir), 0));
	mdt_wake(mdt, dir);
	mdt_inode_unuse(mdt, dir);
}

static void refresh(struct mdt *mdt, struct mdt_inode *dir, unsigned int index)
{
	struct mdt_push *push = find(mdt, mdt_ino(dir), index);

	if (index == mdt->config.index)
		return;
	if (push) {
		push->is_stale = true;
		return;
	}
	push = weft_alloc(sizeof(*push));
	push->dir = dir;
	push->index = index;
	mdt_inode_use(mdt, dir);
	LIST_INSERT_HEAD(&mdt->pushes, push, link);
	send_push(mdt, push);
}

static void refresh_shards(struct mdt *mdt, struct mdt_inode *dir)
{
	for (unsigned int i = 1; i < mdt_nr_shards(dir); i++)
		refresh(mdt, dir, mdt_shard_mdt(dir, i));
}

/* The root needs no key: each start sends it. */
void mdt_copies_refresh(struct mdt *mdt, struct mdt_inode *dir)
{
	if (dir == mdt->root) {
		for (unsigned int i = 0; !mdt->config.index && i < mdt->nr_peers; i++)
			refresh(mdt, dir, mdt->peers[i].index);
	} else if (mdt_nr_shards(dir)) {
		mdt_store_put(mdt->store, MDT_KEY(UNCOPIED, mdt_ino(dir), 0), NULL, 0);
		refresh_shards(mdt, dir);
		mdt_fault_point_synced(mdt, "uncopied");
	}
}

static void asked_for_copy(struct mdt *mdt, void *context, int status, struct mdt_bytes reply)
{
	(void)reply;
	if (!status || status == -ESTALE)
		mdt_store_delete(mdt->store, MDT_KEY(UNCOPIED, (uintptr_t)context, 0));
}

static void ask_for_copy(struct mdt *mdt, uint64_t ino)
{
	struct weft_inode_call call = { cpu_to_le64(ino) };
	struct weft_writer writer = mdt_peer_writer(mdt);

	mdt_write_fixed(&writer, WEFT_REC_INODE, &call, sizeof(call), (struct mdt_bytes){ 0 });
	mdt_peer_call(mdt, WEFT_INO_MDT(ino), WEFT_OP_COPY, &writer, 0, asked_for_copy,
		      (void *)(uintptr_t)ino);
}

int mdt_copies_load(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_UNCOPIED);
	struct mdt_bytes value;
	struct mdt_inode *dir;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value)) {
		int error;

		if (mdt_is_far(mdt, key.major)) {
			ask_for_copy(mdt, key.major);
			continue;
		}
		error = mdt_dir_get(mdt, key.major, &dir);
		if (error || !mdt_nr_shards(dir)) {
			if (error != -EIO)
				mdt_store_delete(mdt->store, key);
			continue;
		}
		refresh_shards(mdt, dir);
	}
	return mdt_scan_end(scan);
}

void mdt_copies_free(struct mdt *mdt)
{
	struct mdt_push *push;

	while ((push = LIST_FIRST(&mdt->pushes))) {
		LIST_REMOVE(push, link);
		free(push);
	}
}

/* One MDT that is down must not keep the root from changing. */
int mdt_await_copies(struct mdt *mdt, struct mdt_request *request, uint64_t ino)
{
	struct mdt_push *push;

	LIST_FOREACH(push, &mdt->pushes, link) {
		if (mdt_ino(push->dir) != ino ||
		    (push->dir == mdt->root && mdt_peer_is_down(mdt, push->index)))
			continue;
		mdt_watch(mdt, request, push->dir);
		request->patience = mdt->now + RETRY_MS;
		return MDT_WAIT;
	}
	return 0;
}

void mdt_copies_tick(struct mdt *mdt)
{
	struct mdt_push *push;

	LIST_FOREACH(push, &mdt->pushes, link)
		if (!push->is_sent && mdt->now >= push->retry_at)
			send_push(mdt, push);
}

static int copy_again(struct mdt *mdt, uint64_t ino)
{
	struct mdt_inode *dir;
	int error = mdt_is_far(mdt, ino) ? -EINVAL : mdt_dir_get(mdt, ino, &dir);

	if (!error)
		mdt_copies_refresh(mdt, dir);
	return error;
}

int mdt_serve_copy(struct mdt *mdt, struct mdt_request *request)
{
	struct mdt_bytes body = { (void *)request->call.body, request->call.body_size };
	const struct weft_directory *record = mdt_directory_in(body);
	const struct weft_copy *copy = mdt_copy_in(body);
	const struct weft_inode_call *wanted =
		mdt_request_find(request, WEFT_REC_INODE, sizeof(*wanted));
	struct weft_directory *stored;
	struct weft_attr *attr;
	struct mdt_inode *dir;
	int error;

	if (wanted)
		return copy_again(mdt, le64_to_cpu(wanted->ino));
	if (!copy || !record)
		return MDT_MALFORMED;
	if (!mdt_is_far(mdt, le64_to_cpu(copy->attr.ino)))
		return -EINVAL;
	error = mdt_piece_get(mdt, le64_to_cpu(copy->attr.ino), &dir);
	if (error)
		return error;
	stored = &mdt_directory_of(dir)->stored;
	if (le64_to_cpu(record->version) <= le64_to_cpu(stored->version))
		return 0;
	mdt_fault_point(mdt, "copying");
	stored->version = record->version;
	stored->striping = record->striping;
	if (stored->mtime_set != record->mtime_set)
		mdt_note_mtime_set(dir, le64_to_cpu(record->mtime_set));
	stored->flags = record->flags | (stored->flags & cpu_to_le32(WEFT_DIRECTORY_CHANGED));
	attr = &dir->stored.attr;
	attr->mode = copy->attr.mode;
	attr->uid = copy->attr.uid;
	attr->gid = copy->attr.gid;
	attr->project = copy->attr.project;
	mdt_inode_set_tail(mdt, dir, mdt_tail(copy));
	mdt_wake(mdt, dir);
	if (dir == mdt->root && copy->changelog_bytes != mdt->changelog.max_bytes)
		return mdt_changelog_set_limit(mdt, copy->changelog_bytes);
	return 0;
}
