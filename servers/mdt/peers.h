/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The other MDTs, and calls to them. A call to this MDT itself goes the same way. */
#ifndef WEFT_MDT_PEERS_H
#define WEFT_MDT_PEERS_H

#include "servers/mdt/request.h"

struct mdt_peer_call;

/* @reply is whole records, and valid only during the call. */
typedef void (*mdt_answer_fn)(struct mdt *mdt, void *context, int status, struct mdt_bytes reply);

/* With a second MDT it marks the store, for good, as one that an older weftd must not serve. */
void mdt_peers_update(struct mdt *mdt, const struct weft_cluster_view *view);
void mdt_peers_free(struct mdt *mdt);
/* NULL if it is not in the map, as far as this MDT has heard. */
const struct weft_mdt_view *mdt_peer_find(const struct mdt *mdt, unsigned int index);
bool mdt_peer_is_down(const struct mdt *mdt, unsigned int index);

/* For the records of the next call. They lie in the machine, so there is one at a time. */
struct weft_writer mdt_peer_writer(struct mdt *mdt);
/*
 * It leaves once write @needs is durable, and is repeated until it is answered. -ENODEV means
 * that the map has no such MDT. @answered may be NULL, and never runs inside this call.
 */
struct mdt_peer_call *mdt_peer_call(struct mdt *mdt, unsigned int index, enum weft_opcode opcode,
				    const struct weft_writer *records, uint64_t needs,
				    mdt_answer_fn answered, void *context);
/* Its answer will be dropped. Takes NULL too. */
void mdt_peer_call_forget(struct mdt_peer_call *call);
void mdt_peer_call_end(struct mdt *mdt, struct mdt_peer_call *call, int status,
		       struct mdt_bytes reply);
/* Sends those whose writes have become durable. */
void mdt_peer_calls_flush(struct mdt *mdt);
void mdt_peer_calls_retry(struct mdt *mdt);

static inline void mdt_write_fixed(struct weft_writer *writer, unsigned int type, const void *fixed,
				   size_t size, struct mdt_bytes tail)
{
	memcpy(weft_write(writer, type, size, tail.data, tail.size), fixed, size);
}

#endif
