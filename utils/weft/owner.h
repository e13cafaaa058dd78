/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Users, groups and projects, by name and by number. */
#ifndef WEFT_OWNER_H
#define WEFT_OWNER_H

#include <weft/wire_quota.h>

/* A project has only a number. */
bool weft_parse_owner(const char *text, enum weft_quota_type type, __u64 *id);
/* A copy to free: its name, or else its number. */
char *weft_owner_name(enum weft_quota_type type, __u32 id);

#endif
