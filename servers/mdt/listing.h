/* SPDX-License-Identifier: GPL-2.0-or-later */
/* READDIR: names, and if asked their inodes' attributes, leases and inline data. */
#ifndef WEFT_MDT_LISTING_H
#define WEFT_MDT_LISTING_H

#include "servers/mdt/request.h"

int mdt_serve_readdir(struct mdt *mdt, struct mdt_request *request);

#endif
