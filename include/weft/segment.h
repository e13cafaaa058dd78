/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * Over RDMA the stream of frames is cut into segments, one SEND each. A segment
 * needs a credit, which stands for a buffer that the receiver has posted.
 */
#ifndef WEFT_SEGMENT_H
#define WEFT_SEGMENT_H

#include <weft/types.h>

#define WNET_SEGMENT_SIZE 4096
#define WNET_MIN_SEGMENTS 8 /* the credits that each end starts with */
#define WNET_MAX_SEGMENTS 64

struct wnet_segment {
	__le16 credits; /* granted */
	__le16 reserved[3];
	__u8 stream[WNET_SEGMENT_SIZE - 8]; /* as much as the SEND has */
};

#define WNET_SEGMENT_HEAD offsetof(struct wnet_segment, stream)

static_assert(sizeof(struct wnet_segment) == WNET_SEGMENT_SIZE, "wire format");

/* One end's account. */
struct wnet_flow {
	__u32 credits; /* its own */
	__u32 granted; /* the other end's, and its segments on their way */
	__u32 window; /* the buffers that it keeps posted */
};

static inline void wnet_flow_init(struct wnet_flow *flow)
{
	flow->credits = WNET_MIN_SEGMENTS;
	flow->granted = WNET_MIN_SEGMENTS;
	flow->window = WNET_MIN_SEGMENTS;
}

/* The last credit is spent only on a segment that grants some, or both ends could run dry. */
static inline bool wnet_flow_may_send(const struct wnet_flow *flow)
{
	return flow->credits > 1 || (flow->credits && flow->granted < flow->window);
}

/* Whether an empty segment is worth sending. One such never calls for another. */
static inline bool wnet_flow_owes(const struct wnet_flow *flow)
{
	return flow->granted <= flow->window / 2;
}

/* Returns the credits that the segment grants. */
static inline __u16 wnet_flow_send(struct wnet_flow *flow)
{
	__u16 grant = flow->granted < flow->window ? flow->window - flow->granted : 0;

	flow->credits--;
	flow->granted += grant;
	return grant;
}

/* Once the segment's buffer is posted again. Returns false if the sender broke the rules. */
static inline bool wnet_flow_receive(struct wnet_flow *flow, __u16 grant)
{
	if (!flow->granted || flow->credits + grant > WNET_MAX_SEGMENTS)
		return false;
	flow->granted--;
	flow->credits += grant;
	return true;
}

/* iWARP shares TCP's ports, so RDMA listens this far from the port in an address. */
#define WNET_RDMA_PORT_SHIFT 10000

static inline __u16 wnet_rdma_port(__u16 port)
{
	return port <= 0xffff - WNET_RDMA_PORT_SHIFT ? port + WNET_RDMA_PORT_SHIFT :
						       port - WNET_RDMA_PORT_SHIFT;
}

#endif
