/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The requests that ask about one name or inode. */
#ifndef WEFT_MDT_QUERY_H
#define WEFT_MDT_QUERY_H

#include "servers/mdt/request.h"

int mdt_serve_statfs(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_lookup(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_readlink(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_get_xattrs(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_get_layout(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_list_pools(struct mdt *mdt, struct mdt_request *request);

#endif
