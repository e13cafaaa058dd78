/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a client holds of one part of an inode, and how grants and recalls change that. */
#ifndef WEFT_LEASE_STATE_H
#define WEFT_LEASE_STATE_H

#include <linux/minmax.h>
#include <weft/wire_lease.h>

struct weft_lease {
	u64 seq; /* of the last grant, recall or return */
	u64 since; /* what was true at this number or later has been covered ever since */
	u8 mode;
	u8 keep; /* while recalled */
	bool recalled;
	unsigned int changing; /* this client's own changes in flight */
	u64 log_pos; /* of the last logged change that the MDT has not answered, or zero */
	u64 logged_seq; /* what the MDT said before this lacks a logged change */
};

static inline bool weft_mode_caches(u8 mode)
{
	return mode == WEFT_READ || mode == WEFT_WRITE;
}

/* Whether the lease now has @mode. A grant that a recall overtook, or that meets one, is void. */
static inline bool weft_lease_grant(struct weft_lease *lease, u64 seq, u8 mode)
{
	if (mode == WEFT_NONE || mode > WEFT_DIRECT || seq <= lease->seq)
		return false;
	lease->seq = seq;
	if (lease->recalled)
		return false;
	if (lease->mode == WEFT_NONE) {
		lease->since = seq;
		lease->mode = mode;
	} else if (lease->mode == WEFT_READ && mode == WEFT_WRITE) {
		lease->mode = mode;
	}
	return lease->mode == mode;
}

static inline void weft_lease_recall(struct weft_lease *lease, u64 seq, u8 keep)
{
	if (keep != WEFT_READ || (lease->recalled && lease->keep == WEFT_NONE))
		keep = WEFT_NONE;
	lease->seq = max(lease->seq, seq);
	lease->keep = keep;
	lease->recalled = true;
}

/* The mode that will be left when the recall is answered. */
static inline u8 weft_lease_kept(const struct weft_lease *lease)
{
	return weft_mode_caches(lease->mode) ? lease->keep : WEFT_NONE;
}

/* Ends the recall, with an answer numbered @seq. */
static inline void weft_lease_answer(struct weft_lease *lease, u64 seq)
{
	lease->mode = weft_lease_kept(lease);
	lease->seq = max(lease->seq, seq);
	lease->recalled = false;
}

/* Whether something learnt at @seq is still so. */
static inline bool weft_lease_covers(const struct weft_lease *lease, u64 seq)
{
	return weft_mode_caches(READ_ONCE(lease->mode)) && !READ_ONCE(lease->changing) &&
	       seq >= READ_ONCE(lease->since);
}

/* Whether the client knows more about the part than the MDT did at @seq. */
static inline bool weft_lease_is_ahead(const struct weft_lease *lease, u64 seq)
{
	return lease->log_pos || seq < lease->logged_seq;
}

#endif
