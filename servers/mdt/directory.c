// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/directory.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/mdt/inode.h"

bool mdt_directory_is_sound(const struct weft_directory *record)
{
	unsigned int count = mdt_directory_shards(record);

	if (mdt_tail(record).size % sizeof(__le16) || count == 1 || count > WEFT_MAX_SHARDS)
		return false;
	for (unsigned int i = 0; i < count; i++)
		for (unsigned int j = 0; j < i; j++)
			if (mdt_directory_mdt(record, i) == mdt_directory_mdt(record, j))
				return false;
	return true;
}

const struct weft_directory *mdt_directory_in(struct mdt_bytes records)
{
	const struct weft_directory *record =
		weft_find(records.data, records.size, WEFT_REC_DIRECTORY, sizeof(*record));

	return record && mdt_directory_is_sound(record) ? record : NULL;
}

bool mdt_directory_lies_here(const struct mdt *mdt, const struct weft_directory *record,
			     unsigned int home)
{
	unsigned int count = mdt_directory_shards(record), own = 0;

	while (own < count && mdt_directory_mdt(record, own) != mdt->config.index)
		own++;
	return count ? own < count && mdt_directory_mdt(record, 0) == home :
		       home == mdt->config.index;
}

struct mdt_inode *mdt_directory_create(struct mdt *mdt, const struct weft_attr *attr, __le64 parent,
				       struct mdt_bytes layout, const struct weft_directory *record)
{
	struct mdt_inode *dir = mdt_inode_create(mdt, le64_to_cpu(attr->ino));

	dir->stored.parent = parent;
	dir->stored.attr = *attr;
	dir->stored.attr.nlink = cpu_to_le32(2);
	dir->stored.attr.blocks = 0;
	dir->stored.attr.flags = 0;
	mdt_inode_set_tail(mdt, dir, layout);
	mdt_directory_set(dir, record);
	return dir;
}

struct mdt_directory *mdt_directory_of(struct mdt_inode *dir)
{
	if (!dir->directory)
		dir->directory = weft_alloc(sizeof(*dir->directory));
	return dir->directory;
}

void mdt_directory_set_shards(struct mdt_inode *dir, struct mdt_bytes mdts)
{
	free(mdt_directory_of(dir)->shards.data);
	dir->directory->shards = mdt_bytes_copy(mdts);
}

void mdt_directory_set(struct mdt_inode *dir, const struct weft_directory *record)
{
	mdt_directory_of(dir)->stored = *record;
	mdt_directory_set_shards(dir, mdt_tail(record));
}

void mdt_directory_free(struct mdt_inode *dir)
{
	if (dir->directory)
		free(dir->directory->shards.data);
	free(dir->directory);
	dir->directory = NULL;
}

struct weft_directory *mdt_directory_write(struct weft_writer *writer, const struct mdt_inode *dir)
{
	static const struct mdt_directory none;
	const struct mdt_directory *directory = dir->directory ?: &none;
	struct weft_directory *record = weft_write(writer, WEFT_REC_DIRECTORY, sizeof(*record),
						   directory->shards.data, directory->shards.size);

	*record = directory->stored;
	return record;
}

unsigned int mdt_nr_shards(const struct mdt_inode *inode)
{
	return inode->directory ? inode->directory->shards.size / sizeof(__le16) : 0;
}

unsigned int mdt_shard_mdt(const struct mdt_inode *dir, unsigned int shard)
{
	return le16_to_cpu(((const __le16 *)dir->directory->shards.data)[shard]);
}

uint64_t mdt_shard_start(unsigned int shard, unsigned int count)
{
	return howmany((uint64_t)shard << 32, count) << 31;
}

bool mdt_holds_cookie(const struct mdt *mdt, const struct mdt_inode *dir, uint64_t cookie)
{
	unsigned int count = mdt_nr_shards(dir);

	if (!count)
		return !mdt_is_far(mdt, mdt_ino(dir));
	return mdt_shard_mdt(dir, weft_shard_of(MIN(cookie, WEFT_LAST_COOKIE), count)) ==
	       mdt->config.index;
}

bool mdt_spreads(const struct mdt *mdt, const struct mdt_inode *dir)
{
	const struct weft_directory *stored = dir->directory ? &dir->directory->stored : NULL;

	if (!mdt->several)
		return false;
	if (stored && (stored->striping.count || le64_to_cpu(stored->weight) >= MDT_HEAVY))
		return true;
	return mdt->config.spreads_all || le64_to_cpu(dir->stored.parent) == WEFT_ROOT_INO;
}

struct weft_striping mdt_striping_inherited(const struct mdt_inode *parent)
{
	struct weft_striping striping = { 0 };

	if (parent->directory && le16_to_cpu(parent->directory->stored.striping.levels) > 1)
		striping = parent->directory->stored.striping;
	if (striping.count && le16_to_cpu(striping.levels) != WEFT_ALL_LEVELS)
		striping.levels = cpu_to_le16(le16_to_cpu(striping.levels) - 1);
	return striping;
}

void mdt_note_mtime_set(struct mdt_inode *dir, uint64_t seq)
{
	if (!dir->directory)
		return;
	dir->directory->stored.mtime_set = cpu_to_le64(seq);
	dir->directory->stored.flags &= ~cpu_to_le32(WEFT_DIRECTORY_CHANGED);
	dir->directory->has_changed = false;
}

void mdt_note_name_change(struct mdt_inode *dir)
{
	if (dir->directory)
		dir->directory->stored.flags |= cpu_to_le32(WEFT_DIRECTORY_CHANGED);
}

void mdt_add_shards(const struct mdt_inode *dir, struct weft_attr *attr)
{
	const struct mdt_directory *directory = dir->directory;

	if (!attr->nlink)
		return;
	attr->nlink =
		cpu_to_le32(MIN((uint64_t)mdt_nlink(dir) + directory->subdirs, WEFT_LINK_MAX));
	if (directory->has_changed && (!mdt_directory_has_changed(&directory->stored) ||
				       mdt_time_is_after(&directory->mtime, &attr->mtime)))
		attr->mtime = directory->mtime;
	if (mdt_time_is_after(&directory->ctime, &attr->ctime))
		attr->ctime = directory->ctime;
}
