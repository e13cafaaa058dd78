/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes an MDT of a backup's entries. */
#ifndef WEFT_MDT_RESTORE_H
#define WEFT_MDT_RESTORE_H

#include "servers/common/target.h"

int mdt_restore(const char *path, struct weft_source *source);

#endif
