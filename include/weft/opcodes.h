/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What requests are called in statistics, metrics and traces. */
#ifndef WEFT_OPCODES_H
#define WEFT_OPCODES_H

#include <weft/wire.h>

#define WEFT_OPCODES 0x60 /* those of requests to servers are below it */

/* Of the requests that a mount sends; NULL for any other. */
static inline const char *weft_opcode_name(unsigned int opcode)
{
	static const char *const names[WEFT_OPCODES] = {
		[WEFT_OP_STATFS] = "statfs",
		[WEFT_OP_GET_MAP] = "get_map",
		[WEFT_OP_SESSION] = "session",
		[WEFT_OP_RECLAIM] = "reclaim",
		[WEFT_OP_RETURN] = "return",
		[WEFT_OP_GET_INOS] = "get_inos",
		[WEFT_OP_LOOKUP] = "lookup",
		[WEFT_OP_LEASE] = "lease",
		[WEFT_OP_READDIR] = "readdir",
		[WEFT_OP_READLINK] = "readlink",
		[WEFT_OP_GET_XATTRS] = "get_xattrs",
		[WEFT_OP_GET_LAYOUT] = "get_layout",
		[WEFT_OP_BATCH] = "batch",
		[WEFT_OP_TEST_LOCK] = "test_lock",
		[WEFT_OP_LOG] = "log",
		[WEFT_OP_QUOTA_GRANT] = "quota_grant",
		[WEFT_OP_GET_QUOTA] = "get_quota",
		[WEFT_OP_LIST_POOLS] = "list_pools",
		[WEFT_OP_SET_QUOTA] = "set_quota",
		[WEFT_OP_BEGIN_MIGRATION] = "begin_migration",
		[WEFT_OP_GET_STRIPING] = "get_striping",
		[WEFT_OP_READ] = "read",
		[WEFT_OP_WRITE] = "write",
		[WEFT_OP_STAT] = "stat",
		[WEFT_OP_CUT] = "cut",
		[WEFT_OP_PUNCH] = "punch",
		[WEFT_OP_ALLOCATE] = "allocate",
		[WEFT_OP_SEEK_DATA] = "seek_data",
		[WEFT_OP_SEEK_HOLE] = "seek_hole",
		[WEFT_OP_BEGIN_EARLY] = "begin_early",
		[WEFT_OP_END_EARLY] = "end_early",
		[WEFT_OP_HURRY] = "hurry",
		[WEFT_OP_GRANT] = "grant",
	};

	return opcode < WEFT_OPCODES ? names[opcode] : NULL;
}

#endif
