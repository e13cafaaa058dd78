// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/fs.h>
#include <linux/falloc.h>
#include <weft/wire_ost.h>

#include "charge.h"
#include "commit.h"
#include "objects.h"
#include "size.h"
#include "space.h"
#include "write.h"
#include "writeback.h"

/* No folio of the range is dirty, in flight or cached again until the objects have their hole. */
static int punch(struct weft_inode *wi, const struct weft_use *use, loff_t start, loff_t end)
{
	struct address_space *mapping = wi->vfs.i_mapping;
	struct weft_objects_sum sum;
	int error;

	filemap_invalidate_lock(mapping);
	error = weft_writeback_flush(wi, start, end - 1);
	if (!error) {
		error = weft_objects_run(wi, use, WEFT_OP_PUNCH, start, end, &sum);
		truncate_pagecache_range(&wi->vfs, start, end - 1);
	}
	filemap_invalidate_unlock(mapping);
	return error;
}

static int change_space(struct weft_inode *wi, const struct weft_use *use, int mode, loff_t start,
			loff_t end)
{
	struct weft_objects_sum sum;
	int error = 0;

	if (!(mode & FALLOC_FL_KEEP_SIZE))
		error = inode_newsize_ok(&wi->vfs, end);
	if (error)
		return error;
	if (wait_event_killable(wi->wait, !READ_ONCE(wi->direct_ios)))
		return -EINTR;
	weft_touch(wi);
	if (mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		error = punch(wi, use, start, end);
	if (!error && !(mode & FALLOC_FL_PUNCH_HOLE))
		error = weft_objects_run(wi, use, WEFT_OP_ALLOCATE, start, end, &sum);
	if (!error && !(mode & FALLOC_FL_KEEP_SIZE) && end > i_size_read(&wi->vfs)) {
		weft_size_clear_tail(wi);
		weft_size_extend(wi, end);
	}
	/* Also after a failure, which may have left some of the space taken. */
	if ((weft_writeback_flush(wi, 0, LLONG_MAX) || weft_size_glimpse(wi, use)) &&
	    !(mode & FALLOC_FL_PUNCH_HOLE))
		weft_size_assume_blocks(wi, end - start);
	return error;
}

long weft_fallocate(struct file *file, int mode, loff_t offset, loff_t length)
{
	struct inode *inode = file_inode(file);
	struct weft_use use = { .flags = WEFT_USE_WRITE | WEFT_USE_NOT_INLINE,
				.start = offset,
				.length = length };
	size_t size = mode & FALLOC_FL_PUNCH_HOLE ? 0 : length;
	struct weft_claim claim = {};
	int error;

	if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE))
		return -EOPNOTSUPP;
	if (!(mode & FALLOC_FL_PUNCH_HOLE))
		use.flags |= WEFT_USE_OBJECTS;
	if (down_write_killable(&inode->i_rwsem))
		return -EINTR;
	error = weft_remove_privileges(file) ?:
			weft_charge_begin(weft_i(inode), &claim, offset, &size, false);
	error = error ?: weft_use_begin(weft_i(inode), &use);
	if (!error) {
		error = change_space(weft_i(inode), &use, mode, offset, offset + length);
		weft_use_end(weft_i(inode), &use);
	}
	/* No estimate covers blocks past the end, so a quota needs the commit. */
	if (!error && (file->f_flags & O_DSYNC || IS_SYNC(inode) || claim.amounts[WEFT_BYTES]))
		error = weft_commit(weft_i(inode), 0);
	weft_quota_end(weft_sb(inode->i_sb), &claim, true);
	inode_unlock(inode);
	return error;
}

/* The MDT keeps no holes, so pages of zeros pass for them. */
static loff_t seek_inline(struct weft_inode *wi, loff_t offset, loff_t size, int whence)
{
	for (; offset < size; offset = round_up(offset + 1, PAGE_SIZE)) {
		struct page *page =
			read_mapping_page(wi->vfs.i_mapping, offset >> PAGE_SHIFT, NULL);
		bool is_data;

		if (IS_ERR(page))
			return PTR_ERR(page);
		is_data = memchr_inv(page_address(page), 0, PAGE_SIZE);
		put_page(page);
		if (is_data == (whence == SEEK_DATA))
			return offset;
	}
	return whence == SEEK_DATA ? -ENXIO : size;
}

static loff_t seek_objects(struct weft_inode *wi, const struct weft_use *use, loff_t offset,
			   int whence)
{
	u16 opcode = whence == SEEK_DATA ? WEFT_OP_SEEK_DATA : WEFT_OP_SEEK_HOLE;
	loff_t size = i_size_read(&wi->vfs);
	struct weft_objects_sum sum;
	int error;

	if (offset < 0 || offset >= size)
		return -ENXIO;
	if (weft_is_inline(wi))
		return seek_inline(wi, offset, size, whence);
	error = weft_writeback_flush(wi, offset, LLONG_MAX) ?:
			weft_objects_run(wi, use, opcode, offset, size, &sum);
	if (error)
		return error;
	if (sum.found < size)
		return max_t(loff_t, sum.found, offset);
	return whence == SEEK_DATA ? -ENXIO : size;
}

loff_t weft_llseek(struct file *file, loff_t offset, int whence)
{
	struct weft_inode *wi = weft_i(file_inode(file));
	struct weft_use use = { .flags = WEFT_USE_MAY_DIRECT };
	loff_t result;

	if (whence == SEEK_SET || whence == SEEK_CUR)
		return generic_file_llseek(file, offset, whence);
	result = weft_use_begin(wi, &use);
	if (result)
		return result;
	if (use.mode == WEFT_DIRECT)
		result = weft_size_glimpse(wi, &use);
	if (!result && whence == SEEK_END) {
		result = generic_file_llseek(file, offset, whence);
	} else if (!result) {
		result = seek_objects(wi, &use, offset, whence);
		if (result >= 0)
			result = vfs_setpos(file, result, MAX_LFS_FILESIZE);
	}
	weft_use_end(wi, &use);
	return result;
}
