/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The requests of the scripted server, against which both halves of the transport are tested. */
#ifndef WNET_TEST_SCRIPT_H
#define WNET_TEST_SCRIPT_H

#include <weft/net.h>

#define SCRIPT_REALM "script"
#define SCRIPT_KEY "a key that only the tests use..."
#define SCRIPT_FEATURES 0x6

/* A request's service number is its argument; for most, the seed of its bulk. */
enum script_opcode {
	SCRIPT_ECHO, /* returns the body; checks the bulk, or fills the room */
	SCRIPT_HALF, /* likewise, but fills half of the room */
	SCRIPT_FAIL, /* with this error number */
	SCRIPT_PARK, /* an echo that waits for RELEASE */
	SCRIPT_RELEASE, /* answers the parked, last first */
	SCRIPT_COUNT, /* returns struct script_counts */
	SCRIPT_NOTIFY, /* first sends so many notices, each with its index as a __le32 */
	/* These go wrong the first time that they come with a seed, and are echoes after that. */
	SCRIPT_CUT, /* closes the connection, in the middle of the reply's bulk if it has any */
	SCRIPT_GARBLE, /* changes a bit of the reply on its way */
	SCRIPT_FORGE, /* changes a bit of the reply's header before its checksum */
};

struct script_counts {
	__le32 parked;
	__le32 faults;
	__le32 clients_gone;
};

static inline __u32 script_random(__u32 seed, __u32 index)
{
	__u32 value = (index + (seed << 20) + seed) * 0x9e3779b1;

	return value ^ value >> 15;
}

static inline __u8 script_byte(__u32 seed, __u32 offset)
{
	return script_random(seed, offset) >> 8;
}

#endif
