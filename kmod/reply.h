/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What makes a server's records safe to use. It needs nothing of the kernel but a few
 * constants, so that it can be fuzzed in userspace.
 */
#ifndef WEFT_REPLY_H
#define WEFT_REPLY_H

#include <linux/fs.h>
#include <weft/layout.h>
#include <weft/wire_mdt.h>

struct weft_xattr_entry {
	const char *name, *value;
	size_t name_size, value_size;
};

/* They are whole, and each of a known type is long enough and has values in range. */
bool weft_records_are_sound(const void *records, size_t size);

/* The rest needs records that are sound. */

bool weft_next_xattr(struct weft_reader *reader, struct weft_xattr_entry *entry);

static inline size_t weft_state_layout_size(const struct weft_state *state)
{
	return weft_record_tail_size(weft_record_of(state));
}

/* An inline file needs none until it is prepared. */
static inline bool weft_state_brings_layout(const struct weft_state *state)
{
	return S_ISREG(le32_to_cpu(state->attr.mode)) && state->mode[WEFT_CONTENT] != WEFT_NONE &&
	       (!(le32_to_cpu(state->attr.flags) & WEFT_ATTR_INLINE) ||
		weft_state_layout_size(state) || le32_to_cpu(state->flags) & WEFT_STATE_PREPARED);
}

#endif
