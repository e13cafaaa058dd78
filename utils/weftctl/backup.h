/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A backup is a header, chunks of ENTRY records, an empty chunk, and the SHA-256 of all before it.
 * The MGT's chunks come first, then those of each MDT.
 */
#ifndef WEFTCTL_BACKUP_H
#define WEFTCTL_BACKUP_H

#include <weft/wire_mgt.h>

#define WEFTCTL_BACKUP_MAGIC "WEFTBACK"
#define WEFTCTL_BACKUP_VERSION 1
#define WEFTCTL_BACKUP_VERSION_MDTS 2 /* with further MDTs, which an older weftctl would skip */

struct weftctl_backup_header {
	char magic[8];
	__le32 version;
	__le32 further_mdts; /* how many struct weftctl_backup_mdt follow */
	__le64 time; /* in seconds */
	char fs[WNET_REALM_MAX]; /* padded with zeros */
	__u8 fs_uuid[WEFT_UUID_SIZE], mgt_uuid[WEFT_UUID_SIZE], mdt_uuid[WEFT_UUID_SIZE];
};

struct weftctl_backup_mdt {
	__le32 index;
	__le32 reserved;
	__u8 uuid[WEFT_UUID_SIZE];
};

struct weftctl_chunk {
	__le32 target;
	__le32 size; /* of the records that follow, up to WNET_MAX_BULK */
};

static_assert(sizeof(struct weftctl_backup_header) == 104, "disk format");
static_assert(sizeof(struct weftctl_backup_mdt) == 24, "disk format");

#endif
