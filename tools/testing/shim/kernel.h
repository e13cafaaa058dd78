/* SPDX-License-Identifier: GPL-2.0-or-later */
/* As much of the kernel as the modules' decoders need to run in userspace, in one thread. */
#ifndef TESTING_SHIM_KERNEL_H
#define TESTING_SHIM_KERNEL_H

#include <linux/limits.h>
#include <stdint.h>
#include <sys/stat.h>
#include <weft/types.h>

#define u8 __u8
#define u16 __u16
#define u32 __u32
#define u64 __u64

#define U16_MAX UINT16_MAX
#define MAX_LFS_FILESIZE INT64_MAX
#define FT_UNKNOWN 0
#define READ_ONCE(value) (value)
#define WRITE_ONCE(place, value) ((place) = (value))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min_t(type, a, b) min((type)(a), (type)(b))

static inline int fs_umode_to_ftype(mode_t mode)
{
	return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISCHR(mode) || S_ISBLK(mode) ||
	       S_ISFIFO(mode) || S_ISSOCK(mode);
}

#endif
