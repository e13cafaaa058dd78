/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The times of failover. Only the order of the first two keeps data safe; the rest are patience. */
#ifndef WEFT_REPLICA_TIMING_H
#define WEFT_REPLICA_TIMING_H

/* These two belong to the protocol. The gap allows for clocks that run at different rates. */
#define WEFT_LEASE_MS 3000 /* a primary may serve, from its sending of a beat that was answered */
#define WEFT_PROMISE_MS 3500 /* a follower will not, from that beat's arrival */

#define WEFT_BEAT_MS 250
#define WEFT_SILENCE_MS 2500 /* below a promise: where only the two are parted, the primary stays */
#define WEFT_STUCK_MS 30000 /* without an answer to any update, from a follower that still beats */
#define WEFT_OWN_DISK_MS 45000 /* likewise of the primary, which first drops such a follower */
#define WEFT_TURN_MS 500 /* between the claims of two followers */
#define WEFT_STALL_MS 1000 /* a gap in a loop's turns that puts the fault here, not with others */
#define WEFT_RETRY_MS 500

#endif
