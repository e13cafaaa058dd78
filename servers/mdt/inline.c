// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/inline.h"

#include <stdlib.h>
#include <sys/param.h>
#include <weft/wire_ost.h>
#include "servers/mdt/access.h"

#define STORE_FLAGS (WEFT_COMMIT_ATIME | WEFT_COMMIT_MTIME | WEFT_COMMIT_CTIME | WEFT_STORE_LEAVE)

static size_t size_of(const struct mdt_inode *file)
{
	return MIN(le64_to_cpu(file->stored.attr.size), WEFT_INLINE_MAX);
}

size_t mdt_inline_news(const struct mdt_hold *hold)
{
	if (!mdt_has_inline_data(hold->inode) || hold->has_data ||
	    mdt_held(hold, WEFT_CONTENT) != WEFT_READ || mdt_is_recalling(hold, WEFT_CONTENT))
		return 0;
	return WEFT_RECORD_SIZE(sizeof(struct weft_data), size_of(hold->inode));
}

void mdt_inline_offer(struct mdt *mdt, struct mdt_hold *hold, struct weft_writer *writer)
{
	size_t room = mdt_inline_news(hold);
	struct weft_data *data;
	int size;

	if (!room || room > writer->size - writer->used ||
	    mdt_access_to(mdt, &hold->session->scope, hold->inode) < WEFT_MAY_READ)
		return;
	/* An error is for the READ that follows to report. */
	size = mdt_store_read(mdt->store, mdt_ino(hold->inode), 0,
			      writer->buffer + writer->used + WEFT_RECORD_SIZE(sizeof(*data), 0),
			      size_of(hold->inode));
	if (size < 0)
		return;
	data = weft_write(writer, WEFT_REC_DATA, sizeof(*data), NULL, size);
	data->ino = hold->inode->stored.attr.ino;
	hold->has_data = true;
}

/* It never waits, not even for recovery: a recall may be waiting for it. */
int mdt_serve_read(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_extent *extent =
		mdt_request_find(request, WEFT_REC_EXTENT, sizeof(*extent));
	struct mdt_inode *file;
	int result;

	if (!extent)
		return MDT_MALFORMED;
	if (le64_to_cpu(extent->length) > request->call.bulk_room)
		return -EMSGSIZE;
	result = mdt_inode_get(mdt, le64_to_cpu(extent->object.ino), &file);
	if (result)
		return result;
	if (!mdt_has(file, WEFT_ATTR_INLINE))
		return -ESTALE;
	if (mdt_has_inline_data(file))
		result = mdt_store_read(mdt->store, mdt_ino(file), le64_to_cpu(extent->offset),
					request->call.bulk, le64_to_cpu(extent->length));
	request->bulk_used = MAX(result, 0);
	return MIN(result, 0);
}

/* Cuts the data to @size, and writes @bytes at @offset. */
static int edit(struct mdt *mdt, struct mdt_inode *file, size_t size, size_t offset,
		struct mdt_bytes bytes)
{
	int kept = mdt_has_inline_data(file) ? MIN(size, size_of(file)) : 0;
	char *data;

	if (!offset && bytes.size >= (size_t)kept) {
		mdt_inode_set_data(mdt, file, bytes, false);
		return 0;
	}
	if (!bytes.size && size >= size_of(file))
		return 0;
	data = weft_alloc(size + 1);
	if (file->data_dirty) {
		kept = MIN((size_t)kept, file->data.size);
		if (kept)
			memcpy(data, file->data.data, kept);
	} else if (kept) {
		kept = mdt_store_read(mdt->store, mdt_ino(file), 0, data, kept);
	}
	if (kept < 0) {
		free(data);
		return kept;
	}
	memcpy(data + offset, bytes.data, bytes.size);
	size = MAX((size_t)kept, bytes.size ? offset + bytes.size : 0);
	mdt_inode_set_data(mdt, file, (struct mdt_bytes){ data, size }, true);
	return 0;
}

static int check_store(const struct weft_store *store)
{
	size_t size = le32_to_cpu(store->size);

	if (le32_to_cpu(store->flags) & ~STORE_FLAGS)
		return -EOPNOTSUPP;
	if (size > WEFT_INLINE_MAX)
		return -EFBIG;
	if (le32_to_cpu(store->offset) + mdt_tail(store).size > size ||
	    !mdt_time_is_valid(&store->atime) || !mdt_time_is_valid(&store->mtime) ||
	    !mdt_time_is_valid(&store->ctime))
		return -EINVAL;
	return 0;
}

static int store_data(struct mdt *mdt, struct mdt_hold *hold, const struct weft_store *store)
{
	struct mdt_inode *file = hold->inode;
	int error;

	/* Times alone may have been logged while SET_LAYOUT took the file out. */
	if (!mdt_has(file, WEFT_ATTR_INLINE))
		return store->size ? -EINVAL : 0;
	if (le32_to_cpu(store->flags) & WEFT_STORE_LEAVE) {
		if (!mdt_has(file, WEFT_ATTR_UNSETTLED))
			return -EINVAL;
		mdt_inode_set_data(mdt, file, (struct mdt_bytes){ 0 }, false);
		mdt_set_flag(file, WEFT_ATTR_INLINE, false);
		return 0;
	}
	error = edit(mdt, file, le32_to_cpu(store->size), le32_to_cpu(store->offset),
		     mdt_tail(store));
	if (!error)
		file->stored.attr.size = cpu_to_le64(le32_to_cpu(store->size));
	hold->has_data = false;
	return error;
}

int mdt_change_store(struct mdt_change *change, const void *record)
{
	const struct weft_store *store = record;
	uint32_t flags = le32_to_cpu(store->flags);
	struct mdt *mdt = change->mdt;
	struct mdt_inode *file;
	struct mdt_hold *hold;
	int error = check_store(store) ?: mdt_inode_get(mdt, le64_to_cpu(store->ino), &file);

	if (error)
		return error;
	if (!mdt_is_file(file))
		return -EINVAL;
	hold = mdt_hold_find(mdt, change->request->session, mdt_ino(file));
	error = mdt_held(hold, WEFT_CONTENT) == WEFT_WRITE ? store_data(mdt, hold, store) : -ENOLCK;
	if (error)
		return error;
	if (flags & WEFT_COMMIT_ATIME)
		mdt_time_set(&file->stored.attr.atime, &store->atime);
	if (flags & WEFT_COMMIT_MTIME)
		mdt_time_set(&file->stored.attr.mtime, &store->mtime);
	if (flags & WEFT_COMMIT_CTIME)
		mdt_inode_touch(mdt, file, &store->ctime);
	mdt_inode_dirty(mdt, file);
	change->ino = mdt_ino(file);
	return 0;
}
