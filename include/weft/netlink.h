/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* The generic netlink family of weftnet.ko. Numbers are in the host's byte order. */
#ifndef WEFT_NETLINK_H
#define WEFT_NETLINK_H

#include <weft/net.h>

#define WNET_GENL_NAME "weftnet"
#define WNET_GENL_VERSION 1

#define WNET_MIN_TIMEOUT_MS 500
#define WNET_MAX_TIMEOUT_MS 3600000
#define WNET_MAX_TEST_DEPTH 256

/* All but the first two need CAP_NET_ADMIN. Peers are those of the caller's network namespace. */
enum wnet_command {
	WNET_CMD_GET_TIMEOUTS = 1,
	WNET_CMD_GET_RAILS = 2, /* a dump, with a message for each rail of each peer */
	WNET_CMD_SET_TIMEOUTS = 3, /* those that are given */
	/*
	 * ADDRESSES, with one, and DISABLED: for the rails to that IP address. Changes nothing
	 * and gives ENXIO if there are none, or EBUSY if a peer cannot do without them.
	 */
	WNET_CMD_SET_RAIL = 4,
	/*
	 * ADDRESSES, REALM, KEY and TEST_*: loads a server's test service over a new peer.
	 * A dump, whose last message has ERROR, or else REQUESTS and RESULT_*.
	 */
	WNET_CMD_TEST = 5,
};

enum wnet_attribute {
	WNET_A_PAD = 1,

	/* __u32, in milliseconds */
	WNET_A_CONNECT_TIMEOUT = 2,
	WNET_A_RAIL_TIMEOUT = 3,
	WNET_A_LINK_TIMEOUT = 4,

	WNET_A_ADDRESSES = 5, /* an array of struct wnet_addr */
	WNET_A_REALM = 6, /* a string */
	WNET_A_KEY = 7, /* WNET_KEY_SIZE bytes */
	WNET_A_DISABLED = 8, /* __u8: 0 or 1 */
	WNET_A_ERROR = 9, /* __u32: a positive error number; of a rail, its latest */

	WNET_A_PEER = 10, /* __u32, never used again */
	WNET_A_ROLE = 11, /* a string: what the peer's owner uses it for */
	WNET_A_DEVICE = 12, /* a string: the RDMA device of the latest connection */
	/* __u32 */
	WNET_A_WAITING = 13, /* the peer's requests that have no credit yet */
	WNET_A_STATE = 14, /* enum wnet_shown_state */
	WNET_A_URGENT_USED = 15,
	WNET_A_URGENT_LIMIT = 16,
	WNET_A_SMALL_USED = 17,
	WNET_A_SMALL_LIMIT = 18,
	WNET_A_BULK_USED = 19,
	WNET_A_BULK_LIMIT = 20,
	WNET_A_WINDOW_USED = 21, /* bytes */
	WNET_A_WINDOW_LIMIT = 22,
	/* __u64 */
	WNET_A_REQUESTS = 23,
	WNET_A_RESENDS = 24,
	WNET_A_ERRORS = 25,
	WNET_A_COPIES = 26, /* requests whose bulk went through a private copy */
	WNET_A_BYTES_SENT = 27,
	WNET_A_BYTES_RECEIVED = 28,
	WNET_A_RDMA_READ_BYTES = 29, /* by the server */
	WNET_A_RDMA_WRITE_BYTES = 30,

	/* __u32 */
	WNET_A_TEST_FLAGS = 31, /* WNET_TEST_* */
	WNET_A_TEST_SIZE = 32, /* of each request's bulk */
	WNET_A_TEST_DEPTH = 33, /* requests in flight */
	WNET_A_TEST_COUNT = 34, /* it ends after so many requests, */
	WNET_A_TEST_DURATION = 35, /* or milliseconds */
	WNET_A_TEST_TIMEOUT = 36, /* it fails after so many milliseconds without a reply */
	WNET_A_RESULT_RAILS = 37, /* that were up at the end */
	/* __u64, in nanoseconds */
	WNET_A_RESULT_ELAPSED = 38,
	WNET_A_RESULT_FASTEST = 39,
	WNET_A_RESULT_SLOWEST = 40,
	WNET_A_RESULT_TOTAL = 41, /* of all round trips */

	WNET_NR_ATTRIBUTES
};

enum wnet_shown_state {
	WNET_SHOWN_IDLE = 0, /* the peer has had no request */
	WNET_SHOWN_DOWN = 1,
	WNET_SHOWN_CONNECTING = 2,
	WNET_SHOWN_UP = 3,
	WNET_SHOWN_DISABLED = 4,
};

#define WNET_TEST_READ 0x1 /* the bulk comes from the server */
#define WNET_TEST_CHECKSUM 0x2

#endif
