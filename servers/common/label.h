/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file in a target's directory that says whose it is. */
#ifndef WEFT_COMMON_LABEL_H
#define WEFT_COMMON_LABEL_H

#include <weft/wire_mgt.h>

#define WEFT_LABEL_FILE "weft.label"
#define WEFT_MGS_TEXT_MAX 1023

/* Where an MGT's map is, if not in its directory. Texts that were not given are empty. */
struct weft_etcd_place {
	char urls[2048]; /* with commas between. They may have passwords, so never log them */
	char prefix[256]; /* of the keys */
	char ca[1024], cert[1024], key[1024]; /* absolute paths, for TLS */
};

/* One directory holds an OST, or an MGT, an MDT or both. */
struct weft_label {
	char fs[WNET_REALM_MAX + 1];
	__u8 uuid[WEFT_UUID_SIZE]; /* the directory's */
	__u8 fs_uuid[WEFT_UUID_SIZE]; /* zero until the first registration */
	unsigned int kinds; /* a bit for each enum weft_target_kind */
	unsigned int index; /* of its MDT or OST; WEFT_ANY_INDEX until the MGS gives one */
	bool is_replica; /* that MDT or OST is one of several copies */
	char mgs[WEFT_MGS_TEXT_MAX + 1]; /* as typed; empty beside an MGT */
	struct weft_etcd_place etcd;
};

static inline bool weft_label_has(const struct weft_label *label, enum weft_target_kind kind)
{
	return label->kinds & 1U << kind;
}

static inline bool weft_label_has_etcd(const struct weft_label *label)
{
	return *label->etcd.urls;
}

/* These log the cause of an error. */
int weft_label_read(const char *directory, struct weft_label *label);
/* Atomic and durable. An update stores fs_uuid, index and is_replica, and keeps all else. */
int weft_label_create(const char *directory, const struct weft_label *label);
int weft_label_update(const char *directory, const struct weft_label *label);
/* Likewise stores the place in etcd. No weftd serves the directory's own map after that. */
int weft_label_set_etcd(const char *directory, const struct weft_etcd_place *place);
/* Keeps other processes out until the returned descriptor is closed. */
int weft_label_lock(const char *directory);

/* Makes the names in a directory durable. Logs nothing. */
int weft_sync_directory(const char *directory);

/* Why this is no name for a filesystem, or NULL. */
const char *weft_fs_name_fault(const char *name);

#endif
