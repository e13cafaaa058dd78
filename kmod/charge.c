// SPDX-License-Identifier: GPL-2.0-or-later
#include "charge.h"
#include "objects.h"
#include "size.h"
#include "writeback.h"

static u64 blocks_under(loff_t pos, size_t size)
{
	return size ? round_up((u64)pos + size, PAGE_SIZE) - round_down(pos, PAGE_SIZE) : 0;
}

/* Only the number of a file's holes is known, so the range is taken to meet them. */
static u64 bytes_lacking(struct weft_inode *wi, loff_t pos, size_t size)
{
	u64 bytes = blocks_under(pos, size), whole;

	spin_lock(&wi->lock);
	if (wi->lease[WEFT_CONTENT].mode != WEFT_NONE && !wi->size_unknown) {
		whole = round_up(max_t(u64, wi->vfs.i_size, (u64)pos + size), PAGE_SIZE);
		bytes = min(bytes, whole - min_t(u64, whole, wi->vfs.i_blocks * 512));
	}
	spin_unlock(&wi->lock);
	return bytes;
}

/* Returns the bytes that the range lacks, by the OSTs' word, or an error. */
static s64 ask_osts(struct weft_inode *wi, const struct weft_use *use, loff_t pos, size_t size)
{
	u64 end = (u64)pos + size, file_end = i_size_read(&wi->vfs);
	int backed = weft_writeback_flush(wi, pos, end - 1) ?: weft_objects_back(wi, use, pos, end);

	if (backed)
		return min(backed, 0);
	if (pos < file_end && file_end < end)
		backed = weft_objects_back(wi, use, pos, file_end);
	if (backed)
		return backed < 0 ? backed :
				    round_up(end, PAGE_SIZE) - round_up(file_end, PAGE_SIZE);
	return blocks_under(pos, size);
}

/* At the limit no estimate will do: neither of the range, nor of the file's blocks. */
static s64 count_lacking(struct weft_inode *wi, loff_t pos, size_t size)
{
	struct weft_use use = { .flags = WEFT_USE_WRITE };
	s64 bytes = weft_use_begin(wi, &use);

	if (bytes)
		return bytes;
	bytes = weft_is_inline(wi) ? bytes_lacking(wi, pos, size) : ask_osts(wi, &use, pos, size);
	if (bytes > 0 && !weft_is_inline(wi))
		bytes = weft_writeback_flush(wi, 0, LLONG_MAX) ?:
				weft_size_glimpse(wi, &use)    ?:
								 bytes;
	weft_use_end(wi, &use);
	return bytes;
}

static int claim_at_limit(struct weft_inode *wi, struct weft_claim *claim, const u32 *ids,
			  loff_t pos, size_t *size, bool may_shorten)
{
	struct weft_mount *mount = weft_mount_of(wi);
	s64 bytes = count_lacking(wi, pos, *size);
	int error = bytes > 0 ? weft_quota_tell_all(mount) ?:
				weft_quota_claim_some(mount, claim, ids, bytes, 0) :
				bytes;
	u64 end;

	if (error || claim->amounts[WEFT_BYTES] == bytes)
		return error;
	end = round_up((u64)pos + *size, PAGE_SIZE) -
	      round_up(bytes - claim->amounts[WEFT_BYTES], PAGE_SIZE);
	if (may_shorten && end > pos) {
		*size = end - pos;
		return 0;
	}
	weft_quota_end(mount, claim, false);
	return -EDQUOT;
}

int weft_charge_begin(struct weft_inode *wi, struct weft_claim *claim, loff_t pos, size_t *size,
		      bool may_shorten)
{
	const u32 ids[WEFT_QUOTA_TYPES] = { i_uid_read(&wi->vfs), i_gid_read(&wi->vfs),
					    READ_ONCE(wi->project) };
	struct weft_mount *mount = weft_mount_of(wi);
	u64 bytes, proof;
	int error;

	if (!READ_ONCE(mount->quotas.limited) || !*size)
		return 0;
	bytes = bytes_lacking(wi, pos, *size);
	/* An estimate of nothing holds only while there is room. */
	proof = max_t(u64, bytes, PAGE_SIZE);
	error = weft_quota_claim_some(mount, claim, ids, proof, 0);
	if (error)
		return error;
	if (claim->amounts[WEFT_BYTES] == proof) {
		claim->amounts[WEFT_BYTES] = bytes;
		return 0;
	}
	weft_quota_end(mount, claim, false);
	return claim_at_limit(wi, claim, ids, pos, size, may_shorten);
}

void weft_charge_end(struct weft_inode *wi, struct weft_claim *claim, loff_t end, size_t size)
{
	u64 bytes = min(claim->amounts[WEFT_BYTES], blocks_under(end - size, size));

	if (bytes && !weft_is_inline(wi))
		weft_quota_note_growth(wi, bytes, end);
	claim->amounts[WEFT_BYTES] = bytes;
	weft_quota_end(weft_mount_of(wi), claim, true);
}
