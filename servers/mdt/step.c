// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/step.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/mdt/commit.h"
#include "servers/mdt/copies.h"
#include "servers/mdt/links.h"
#include "servers/mdt/purge.h"
#include "servers/mdt/spread.h"
#include "servers/mdt/xattr.h"

static enum weft_step_kind kind_of(const struct mdt_step *step)
{
	return le32_to_cpu(step->record->kind);
}

static int32_t count_of(const struct mdt_step *step)
{
	return le32_to_cpu(step->record->count);
}

static int find_birth(struct mdt *mdt, struct mdt_step *step, bool is_new)
{
	const struct weft_directory *directory = mdt_directory_in(mdt_tail(step->record));
	uint64_t ino = le64_to_cpu(step->record->ino);
	int error;

	if (!is_new)
		return mdt_piece_get(mdt, ino, &step->inode);
	if (!directory || !mdt_copy_in(mdt_tail(step->record)) || (ino && !mdt_is_far(mdt, ino)) ||
	    !mdt_directory_lies_here(mdt, directory, ino ? WEFT_INO_MDT(ino) : mdt->config.index))
		return -EINVAL;
	error = ino ? mdt_piece_get(mdt, ino, &step->inode) : 0;
	return error == -ENOENT ? 0 : error;
}

static int find_split(struct mdt *mdt, struct mdt_step *step)
{
	const struct weft_directory *directory = mdt_directory_in(mdt_tail(step->record));

	if (!directory || !mdt_directory_shards(directory) ||
	    !mdt_directory_lies_here(mdt, directory, mdt->config.index))
		return -EINVAL;
	return mdt_dir_get(mdt, le64_to_cpu(step->record->ino), &step->inode);
}

int mdt_step_find(struct mdt *mdt, struct weft_step *record, bool is_new, struct mdt_step *step)
{
	uint64_t ino = le64_to_cpu(record->ino);
	int error;

	*step = (struct mdt_step){ .record = record };
	if (!mdt_time_is_valid(&record->time))
		return -EINVAL;
	switch (kind_of(step)) {
	case WEFT_STEP_NAME:
		error = mdt_entry_place(mdt, ino, mdt_tail(record), &step->entry);
		step->inode = step->entry.dir;
		return error == -EREMOTE ? -EAGAIN : error == -ESTALE ? -ENOENT : error;
	case WEFT_STEP_LINK:
		error = mdt_inode_get(mdt, ino, &step->inode);
		return error == -ESTALE && count_of(step) > 0 ? -ENOENT : error;
	case WEFT_STEP_REMOVE:
		error = ino == WEFT_ROOT_INO ? -EINVAL : mdt_piece_get(mdt, ino, &step->inode);
		return error == -ENOENT ? -ESTALE : error;
	case WEFT_STEP_TREE:
		step->inode = mdt->root;
		return 0;
	case WEFT_STEP_BIRTH:
		return ino == WEFT_ROOT_INO ? -EINVAL : find_birth(mdt, step, is_new);
	case WEFT_STEP_FREEZE:
		return ino == WEFT_ROOT_INO ? -EINVAL : mdt_dir_get(mdt, ino, &step->inode);
	case WEFT_STEP_SPLIT:
		return ino == WEFT_ROOT_INO ? -EINVAL : find_split(mdt, step);
	}
	return -EOPNOTSUPP;
}

/* The parts that nobody may hold, a bit for each. */
static unsigned int parts_of(const struct mdt_step *step)
{
	switch (kind_of(step)) {
	case WEFT_STEP_NAME:
	case WEFT_STEP_FREEZE:
		return 1 << WEFT_CONTENT;
	case WEFT_STEP_LINK:
		return 1 << WEFT_IDENTITY;
	case WEFT_STEP_REMOVE:
		return 1 << WEFT_IDENTITY | 1 << WEFT_CONTENT;
	default:
		return 0;
	}
}

static bool recall_all(struct mdt *mdt, const struct mdt_step *step)
{
	bool is_held = false;

	for (int part = 0; part < WEFT_PARTS; part++)
		if (parts_of(step) & 1 << part)
			is_held |= mdt_recall_others(mdt, step->inode, NULL, part, WEFT_WRITE);
	/* Its shards' copies would miss what is logged. */
	if (kind_of(step) == WEFT_STEP_FREEZE)
		is_held |= mdt_recall_others(mdt, step->inode, NULL, WEFT_IDENTITY, WEFT_READ);
	return is_held;
}

/* A name gives way to an earlier claim, or a stream of them would keep a split from beginning. */
static bool is_reserved(struct mdt *mdt, struct mdt_request *request, const struct mdt_step *step)
{
	const struct mdt_inode *inode = step->inode;

	switch (kind_of(step)) {
	case WEFT_STEP_NAME:
		return inode->frozen || mdt_await_name(mdt, request, &step->entry) ||
		       mdt_is_claimed_earlier(inode, WEFT_CONTENT, request);
	case WEFT_STEP_LINK:
		return inode->reserved[WEFT_IDENTITY];
	case WEFT_STEP_REMOVE:
	case WEFT_STEP_FREEZE:
		return inode->reserved[WEFT_IDENTITY] || inode->reserved[WEFT_CONTENT];
	case WEFT_STEP_TREE:
		return mdt->tree_reserved;
	case WEFT_STEP_BIRTH:
		return inode && inode->frozen;
	default:
		return false;
	}
}

static int check_name(const struct mdt_step *step)
{
	const struct weft_step *record = step->record;
	uint32_t type = le32_to_cpu(record->type);

	if (type & ~S_IFMT)
		return -EINVAL;
	if (!mdt_nlink(step->inode))
		return -ENOENT;
	if (step->entry.ino != le64_to_cpu(record->from))
		return -EAGAIN;
	return S_ISDIR(type) && !S_ISDIR(step->entry.type) &&
			       mdt_nlink(step->inode) >= WEFT_LINK_MAX ?
		       -EMLINK :
		       0;
}

static int check_link(const struct mdt *mdt, const struct mdt_step *step)
{
	const struct mdt_inode *inode = step->inode;
	int32_t count = count_of(step);

	if (count < -1 || count > 1 || inode == mdt->root ||
	    (mdt_is_dir(inode) ? !!count : !!step->record->to))
		return -EINVAL;
	if (count <= 0)
		return mdt_nlink(inode) ? 0 : -ESTALE;
	return mdt_link_check(inode);
}

static int check_birth(struct mdt *mdt, struct mdt_request *request, const struct mdt_step *step)
{
	struct mdt_bytes xattrs = { 0 };
	int count = mdt_xattrs_edit(&xattrs, mdt_tail(step->record), 0);

	free(xattrs.data);
	if (count < 0 || step->inode)
		return count < 0 ? count : -EEXIST;
	if (WEFT_INO_MDT(le64_to_cpu(mdt->super.next_ino) + 1) != mdt->config.index)
		return -ENOSPC;
	return mdt_await(mdt, request, mdt->root, !mdt_knows_root(mdt)) ?: mdt_check_room(mdt);
}

int mdt_step_check(struct mdt *mdt, struct mdt_request *request, const struct mdt_step *step)
{
	struct mdt_inode *inode = step->inode;

	/* A refusal is no reason to disturb those who only read. */
	if (kind_of(step) == WEFT_STEP_REMOVE && inode->stored.entries &&
	    !inode->held[WEFT_CONTENT][WEFT_WRITE] && !inode->reserved[WEFT_CONTENT])
		return -ENOTEMPTY;
	if (recall_all(mdt, step) || is_reserved(mdt, request, step))
		return mdt_await(mdt, request, inode, true);
	switch (kind_of(step)) {
	case WEFT_STEP_NAME:
		return check_name(step);
	case WEFT_STEP_LINK:
		return check_link(mdt, step);
	case WEFT_STEP_REMOVE:
		if (!mdt_nlink(inode))
			return -ESTALE;
		return mdt_nr_shards(inode) == (unsigned int)count_of(step) ? 0 : -EAGAIN;
	case WEFT_STEP_BIRTH:
		return check_birth(mdt, request, step);
	case WEFT_STEP_FREEZE:
		return !mdt_nlink(inode) ? -ENOENT : mdt_nr_shards(inode) ? -EEXIST : 0;
	case WEFT_STEP_SPLIT:
		return inode->frozen && !mdt_nr_shards(inode) ? 0 : -EINVAL;
	default:
		return 0;
	}
}

void mdt_step_claim(struct mdt *mdt, struct mdt_request *request, const struct mdt_step *step)
{
	for (int part = 0; part < WEFT_PARTS; part++)
		if (parts_of(step) & 1 << part)
			mdt_claim(mdt, request, step->inode, part);
}

void mdt_step_prepare(struct mdt *mdt, struct mdt_step *step)
{
	struct weft_step *record = step->record;
	struct mdt_bytes xattrs = { 0 };
	const struct weft_copy *copy;
	struct weft_attr attr;

	if (kind_of(step) != WEFT_STEP_BIRTH)
		return;
	if (!record->ino) {
		record->ino = mdt->super.next_ino;
		mdt->super.next_ino = cpu_to_le64(le64_to_cpu(record->ino) + 1);
		mdt->super_dirty = true;
		mdt_xattrs_edit(&xattrs, mdt_tail(record), 0);
	}
	copy = mdt_copy_in(mdt_tail(record));
	attr = copy->attr;
	attr.ino = record->ino;
	step->inode = mdt_directory_create(mdt, &attr, record->to, mdt_tail(copy),
					   mdt_directory_in(mdt_tail(record)));
	if (xattrs.size)
		mdt_xattrs_replace(mdt, step->inode, &xattrs);
}

void mdt_step_reserve(struct mdt *mdt, const struct mdt_step *step,
		      struct mdt_reservation *reservation)
{
	static const uint8_t what[] = {
		[WEFT_STEP_NAME] = MDT_RESERVE_NAME,
		[WEFT_STEP_LINK] = MDT_RESERVE_IDENTITY,
		[WEFT_STEP_REMOVE] = MDT_RESERVE_IDENTITY | MDT_RESERVE_FROZEN,
		[WEFT_STEP_TREE] = MDT_RESERVE_TREE,
		[WEFT_STEP_BIRTH] = MDT_RESERVE_IDENTITY | MDT_RESERVE_FROZEN,
		[WEFT_STEP_FREEZE] = MDT_RESERVE_FROZEN,
		[WEFT_STEP_SPLIT] = MDT_RESERVE_FROZEN,
	};

	mdt_reserve(mdt, reservation, step->inode, what[kind_of(step)], step->entry.cookie);
}

static void take_link(struct mdt *mdt, const struct mdt_step *step)
{
	struct mdt_inode *inode = step->inode;

	if (count_of(step) < 0) {
		mdt_link_drop(mdt, inode, &step->record->time, NULL);
		return;
	}
	if (count_of(step))
		mdt_link_add(inode);
	inode->stored.parent = step->record->to ?: inode->stored.parent;
	mdt_inode_touch(mdt, inode, &step->record->time);
}

static void end_directory(struct mdt *mdt, const struct mdt_step *step)
{
	if (!mdt_is_far(mdt, mdt_ino(step->inode))) {
		mdt_link_drop(mdt, step->inode, &step->record->time, NULL);
		return;
	}
	step->inode->gone = true;
	mdt_inode_dirty(mdt, step->inode);
}

static void take_split(struct mdt *mdt, const struct mdt_step *step)
{
	const struct weft_step *record = step->record;
	struct mdt_inode *dir = step->inode;
	uint64_t entries = le64_to_cpu(dir->stored.entries);
	uint32_t subdirs = MIN(le64_to_cpu(record->to), MAX(mdt_nlink(dir), 2) - 2);

	mdt_directory_set_shards(dir, mdt_tail(mdt_directory_in(mdt_tail(record))));
	dir->stored.entries = cpu_to_le64(entries - MIN(entries, le64_to_cpu(record->from)));
	mdt_add_links(dir, -subdirs);
	dir->directory->subdirs = subdirs;
	mdt_inode_dirty(mdt, dir);
	mdt_purge_begin(mdt, mdt_ino(dir), mdt_shard_start(1, mdt_nr_shards(dir)));
}

void mdt_step_take(struct mdt *mdt, struct mdt_step *step)
{
	const struct weft_step *record = step->record;

	switch (kind_of(step)) {
	case WEFT_STEP_NAME:
		if (record->from != record->to)
			mdt_name_set(mdt, &step->entry, le64_to_cpu(record->to),
				     le32_to_cpu(record->type), &record->time);
		if (!record->from)
			mdt_note_growth(mdt, step->inode);
		break;
	case WEFT_STEP_LINK:
		take_link(mdt, step);
		break;
	case WEFT_STEP_REMOVE:
		end_directory(mdt, step);
		break;
	case WEFT_STEP_BIRTH:
		/* Who finds its name waits for this write, and so for this MDT's own decision. */
		mdt_inode_dirty(mdt, step->inode);
		break;
	case WEFT_STEP_SPLIT:
		take_split(mdt, step);
		break;
	default:
		break;
	}
}

void mdt_step_drop(struct mdt *mdt, struct mdt_step *step)
{
	uint64_t cookie = 0;

	if (kind_of(step) != WEFT_STEP_BIRTH)
		return;
	/* The next try of the split must not find this one's names. */
	if (step->inode->stored.entries) {
		mdt_names_trim(mdt, 0);
		mdt_purge(mdt, mdt_ino(step->inode), &cookie, SIZE_MAX);
	}
	end_directory(mdt, step);
}
