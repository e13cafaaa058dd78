/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The named points at which a test can have an MDT crash. protocol.rst lists them. */
#ifndef WEFT_MDT_FAULT_H
#define WEFT_MDT_FAULT_H

#include "servers/mdt/commit.h"

static inline bool mdt_is_fault_point(const struct mdt *mdt, const char *point)
{
	return mdt->config.crash_at && !strcmp(mdt->config.crash_at, point);
}

/* What has not been synced is lost. */
static inline void mdt_fault_point(struct mdt *mdt, const char *point)
{
	if (mdt_is_fault_point(mdt, point))
		mdt->config.ops->crash(mdt->config.context);
}

/* After a write: it is durable, and nobody has been told. */
static inline void mdt_fault_point_synced(struct mdt *mdt, const char *point)
{
	if (mdt_is_fault_point(mdt, point))
		mdt->crashes_after_write = true;
}

#endif
