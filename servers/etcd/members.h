/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The URLs of etcd's members, with their credentials set apart. */
#ifndef WEFT_ETCD_MEMBERS_H
#define WEFT_ETCD_MEMBERS_H

#include "servers/common/label.h"

#define WEFT_ETCD_MAX_MEMBERS 16

struct weft_etcd_member {
	char *url; /* scheme://host:port, and so fit for messages */
	char *user, *password; /* both or neither */
};

struct weft_etcd_members {
	unsigned int count;
	struct weft_etcd_member of[WEFT_ETCD_MAX_MEMBERS];
};

/* Returns 0, or -EINVAL after logging why. No message quotes a URL, which may have a password. */
int weft_etcd_members_parse(const struct weft_etcd_place *place, struct weft_etcd_members *members);
void weft_etcd_members_free(struct weft_etcd_members *members);

#endif
