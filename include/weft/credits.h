/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* The requests in flight on one connection. Clients and servers do the same sums. */
#ifndef WEFT_CREDITS_H
#define WEFT_CREDITS_H

#include <weft/frame.h>

struct wnet_credits {
	__u32 limit[WNET_NR_CLASSES];
	__u32 used[WNET_NR_CLASSES];
	__u32 max_window;
	__u32 window;
	__u32 bulk_bytes; /* of WNET_CLASS_BULK */
};

static inline enum wnet_class wnet_class_of(__u32 flags, __u32 bulk_size)
{
	if (flags & WNET_FRAME_URGENT)
		return WNET_CLASS_URGENT;
	return (flags & WNET_FRAME_BULK) && bulk_size ? WNET_CLASS_BULK : WNET_CLASS_SMALL;
}

static inline void wnet_credits_init(struct wnet_credits *credits,
				     const struct wnet_challenge *challenge)
{
	memset(credits, 0, sizeof(*credits));
	for (int i = 0; i < WNET_NR_CLASSES; i++)
		credits->limit[i] = le16_to_cpu(challenge->credits[i]);
	credits->max_window = le32_to_cpu(challenge->window);
	credits->window = credits->max_window;
}

static inline bool wnet_credits_allow(const struct wnet_credits *credits, enum wnet_class kind,
				      __u32 bulk_size)
{
	if (credits->used[kind] >= credits->limit[kind])
		return false;
	return kind != WNET_CLASS_BULK || (__u64)credits->bulk_bytes + bulk_size <= credits->window;
}

static inline void wnet_credits_take(struct wnet_credits *credits, enum wnet_class kind,
				     __u32 bulk_size)
{
	credits->used[kind]++;
	if (kind == WNET_CLASS_BULK)
		credits->bulk_bytes += bulk_size;
}

static inline void wnet_credits_give(struct wnet_credits *credits, enum wnet_class kind,
				     __u32 bulk_size)
{
	credits->used[kind]--;
	if (kind == WNET_CLASS_BULK)
		credits->bulk_bytes -= bulk_size;
}

/* Follows a reply's advice, as far as the largest request still fits. */
static inline void wnet_credits_resize(struct wnet_credits *credits, __u32 window)
{
	if (window > credits->max_window)
		window = credits->max_window;
	credits->window = window < WNET_MAX_BULK ? WNET_MAX_BULK : window;
}

#endif
