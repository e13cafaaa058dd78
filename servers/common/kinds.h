/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of target. Apart from target.h, so that a test links only the kind that it needs. */
#ifndef WEFT_COMMON_KINDS_H
#define WEFT_COMMON_KINDS_H

#include "servers/common/target.h"

static inline const struct weft_target_ops *weft_ops_of(enum weft_target_kind kind)
{
	return kind == WEFT_MGT ? &weft_mgt_ops : kind == WEFT_MDT ? &weft_mdt_ops : &weft_ost_ops;
}

#endif
