/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A mount's source and options. */
#ifndef WEFT_CONTEXT_H
#define WEFT_CONTEXT_H

#include <linux/fs_context.h>
#include <linux/fs_parser.h>

extern const struct fs_parameter_spec weft_parameters[];

int weft_context_init(struct fs_context *fc);

#endif
