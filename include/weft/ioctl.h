/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* What programs can ask of an open file or directory. */
#ifndef WEFT_IOCTL_H
#define WEFT_IOCTL_H

#include <linux/ioctl.h>
#include <weft/wire_mdt.h>
#include <weft/wire_quota.h>

#define WEFT_SUPER_MAGIC 0x57454654

struct weft_ioc_layout {
	__u64 buffer; /* the address of a layout, as in layout.h */
	__u32 size; /* GET: the room in, the bytes used out */
	__u32 origin; /* GET: enum weft_layout_origin out; zero in */
};

struct weft_ioc_target {
	__u32 target; /* WEFT_TARGET() */
	__s32 error; /* zero, or the errno for which the rest is unknown */
	__u64 bytes;
	__u64 bytes_free;
	__u64 bytes_available;
	__u64 inodes;
	__u64 inodes_free;
};

struct weft_ioc_targets {
	__u64 buffer; /* the address of struct weft_ioc_target[] */
	__u32 count; /* the room in; out, how many there are, which may be more */
	__u32 reserved;
	char fs_name[WNET_REALM_MAX + 8]; /* out */
};

struct weft_ioc_shards {
	struct weft_striping inherited; /* by new subdirectories; a count of zero for none */
	__u32 count; /* one, unless the directory is split */
	__u32 reserved;
	__u16 mdts[WEFT_MAX_SHARDS]; /* the first has its inode */
};

#define WEFT_IOC_TYPE 0xbe

#define WEFT_IOC_GET_LAYOUT _IOWR(WEFT_IOC_TYPE, 1, struct weft_ioc_layout)
/*
 * Sets a directory's default, which size zero removes, or the layout of a file
 * that is open to write and has never held data (else EEXIST). The caller must
 * own it. ENODEV: the template names an OST that the filesystem does not have.
 */
#define WEFT_IOC_SET_LAYOUT _IOW(WEFT_IOC_TYPE, 2, struct weft_ioc_layout)
/* The MDTs, then the OSTs, each in the order of their indexes. */
#define WEFT_IOC_GET_TARGETS _IOWR(WEFT_IOC_TYPE, 3, struct weft_ioc_targets)
/* As GET_LAYOUT, but the buffer gets a POOL record for each pool. */
#define WEFT_IOC_GET_POOLS _IOWR(WEFT_IOC_TYPE, 4, struct weft_ioc_layout)
/*
 * Copies a file that is open to read into objects that follow the template, and gives it those.
 * Meanwhile other nodes wait, and so do writers on this one. The caller must own it.
 */
#define WEFT_IOC_MIGRATE _IOW(WEFT_IOC_TYPE, 5, struct weft_ioc_layout)
/* Takes the type and the id. Another user's, or a group's that is not the caller's, needs root. */
#define WEFT_IOC_GET_QUOTA _IOWR(WEFT_IOC_TYPE, 6, struct weft_quota)
#define WEFT_IOC_SET_QUOTA _IOW(WEFT_IOC_TYPE, 7, struct weft_quota) /* needs CAP_SYS_ADMIN */

/* These are for directories. ENODEV: the striping names an MDT that the filesystem does not have. */
#define WEFT_IOC_GET_SHARDS _IOR(WEFT_IOC_TYPE, 8, struct weft_ioc_shards)
/* Sets what new subdirectories inherit, which a count of zero removes. The caller must own it. */
#define WEFT_IOC_SET_STRIPING _IOW(WEFT_IOC_TYPE, 9, struct weft_striping)
/* Splits it, even while it is in use. The caller must own it. EEXIST: it is split already. */
#define WEFT_IOC_SPLIT _IOW(WEFT_IOC_TYPE, 10, struct weft_striping)
/* Until this file is closed, a mkdir by the calling thread in this directory takes the striping. */
#define WEFT_IOC_STRIPE_MKDIR _IOW(WEFT_IOC_TYPE, 11, struct weft_striping)

#endif
