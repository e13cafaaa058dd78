// SPDX-License-Identifier: GPL-2.0-or-later
#include "reply.h"

static bool state_is_sound(const void *fixed, const void *tail, size_t tail_size)
{
	const struct weft_state *state = fixed;
	u32 mode = le32_to_cpu(state->attr.mode);

	if (!state->attr.ino || mode > U16_MAX || fs_umode_to_ftype(mode) == FT_UNKNOWN ||
	    le64_to_cpu(state->attr.size) > MAX_LFS_FILESIZE)
		return false;
	if (le32_to_cpu(state->attr.flags) & WEFT_ATTR_INLINE &&
	    (le64_to_cpu(state->attr.size) > WEFT_INLINE_MAX ||
	     state->mode[WEFT_CONTENT] == WEFT_DIRECT))
		return false;
	return !weft_state_brings_layout(state) || !weft_layout_fault(tail, tail_size);
}

static bool dirent_is_sound(const void *fixed, const void *name, size_t size)
{
	const struct weft_dirent *dirent = fixed;
	u64 cookie = le64_to_cpu(dirent->cookie);

	return dirent->ino && cookie >= WEFT_FIRST_COOKIE && cookie <= WEFT_LAST_COOKIE && size &&
	       size <= WEFT_NAME_MAX && !memchr(name, '/', size) && !memchr(name, '\0', size);
}

static bool xattr_is_sound(const void *fixed, const void *tail, size_t tail_size)
{
	size_t name_size = le32_to_cpu(((const struct weft_xattr *)fixed)->name_size);

	return name_size && name_size <= min_t(size_t, tail_size, XATTR_NAME_MAX) &&
	       tail_size - name_size <= WEFT_XATTR_VALUE_MAX && !memchr(tail, '\0', name_size);
}

static bool data_is_sound(const void *fixed, const void *bytes, size_t size)
{
	return size <= WEFT_INLINE_MAX;
}

static bool link_is_sound(const void *fixed, const void *path, size_t size)
{
	return size <= WEFT_SYMLINK_MAX;
}

static bool recall_is_sound(const void *fixed, const void *tail, size_t tail_size)
{
	const struct weft_recall *recall = fixed;

	return recall->kind != WEFT_RECALL_PART || recall->part < WEFT_PARTS;
}

static bool split_is_sound(const void *fixed, const void *mdts, size_t size)
{
	u32 count = le32_to_cpu(((const struct weft_split *)fixed)->count);

	return count >= 2 && count <= WEFT_MAX_SHARDS && size >= count * sizeof(__le16);
}

/* The other types have only numbers, of which any will do. */
static const struct rule {
	size_t size;
	bool (*is_sound)(const void *fixed, const void *tail, size_t tail_size);
} rules[] = {
	[WEFT_REC_STATE] = { sizeof(struct weft_state), state_is_sound },
	[WEFT_REC_DIRENT] = { sizeof(struct weft_dirent), dirent_is_sound },
	[WEFT_REC_XATTR] = { sizeof(struct weft_xattr), xattr_is_sound },
	[WEFT_REC_DATA] = { sizeof(struct weft_data), data_is_sound },
	[WEFT_REC_INODE] = { sizeof(struct weft_inode_call), link_is_sound },
	[WEFT_REC_RECALL] = { sizeof(struct weft_recall), recall_is_sound },
	[WEFT_REC_SPLIT] = { sizeof(struct weft_split), split_is_sound },
};

bool weft_records_are_sound(const void *records, size_t size)
{
	struct weft_reader reader = weft_reader(records, size);
	const struct weft_record *record;

	while ((record = weft_read(&reader))) {
		unsigned int type = le16_to_cpu(record->type);
		const void *fixed;

		if (type >= ARRAY_SIZE(rules) || !rules[type].is_sound)
			continue;
		fixed = weft_record_fixed(record, type, rules[type].size);
		if (!fixed || !rules[type].is_sound(fixed, weft_record_tail(record),
						    weft_record_tail_size(record)))
			return false;
	}
	return !reader.left;
}

bool weft_next_xattr(struct weft_reader *reader, struct weft_xattr_entry *entry)
{
	const struct weft_xattr *xattr = weft_read_type(reader, WEFT_REC_XATTR, sizeof(*xattr));

	if (!xattr)
		return false;
	entry->name = weft_record_tail(weft_record_of(xattr));
	entry->name_size = le32_to_cpu(xattr->name_size);
	entry->value = entry->name + entry->name_size;
	entry->value_size = weft_record_tail_size(weft_record_of(xattr)) - entry->name_size;
	return true;
}
