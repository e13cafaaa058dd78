/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page faults, which take turns between clients and never run under DIRECT. */
#ifndef WEFT_MMAP_H
#define WEFT_MMAP_H

#include <linux/fs.h>

int weft_mmap(struct file *file, struct vm_area_struct *vma);

#endif
