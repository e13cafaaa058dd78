/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which MDT holds a name of a directory that may be split. */
#ifndef WEFTCTL_SHARDS_H
#define WEFTCTL_SHARDS_H

#include <weft/wire_mdt.h>

#include "utils/weftctl/admin.h"

struct weftctl_directory {
	uint64_t ino;
	unsigned int nr_shards; /* zero unless it is known to be split */
	__le16 *mdts; /* to free */
};

/* From the answer to GET_STRIPING. Returns 0 or -EPROTO. */
int weftctl_shards_learn(struct weftctl_directory *dir, const struct wnet_request *answered);
uint32_t weftctl_name_holder(const struct weftctl_admin *admin, const struct weftctl_directory *dir,
			     const char *name, size_t size);
/* Asks the directory's home, if there are several MDTs. Returns an error, and logs nothing. */
int weftctl_find_holder(struct weftctl_admin *admin, uint64_t ino, const char *name, size_t size,
			uint32_t *mdt);

#endif
