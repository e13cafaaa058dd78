/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* The kernel's spellings that the shared headers use, in userspace too. */
#ifndef WEFT_TYPES_H
#define WEFT_TYPES_H

#include <linux/types.h>

#ifdef __KERNEL__
#include <asm/byteorder.h>
#include <linux/build_bug.h>
#include <linux/errno.h>
#include <linux/string.h>
#else
#include <asm/byteorder.h>
#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define cpu_to_le16 __cpu_to_le16
#define cpu_to_le32 __cpu_to_le32
#define cpu_to_le64 __cpu_to_le64
#define le16_to_cpu __le16_to_cpu
#define le32_to_cpu __le32_to_cpu
#define le64_to_cpu __le64_to_cpu
#endif

#endif
