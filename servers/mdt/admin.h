/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What administrators ask. None of it waits for recovery, which it may be needed to end. */
#ifndef WEFT_MDT_ADMIN_H
#define WEFT_MDT_ADMIN_H

#include "servers/mdt/request.h"

int mdt_serve_list_clients(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_list_holders(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_evict(struct mdt *mdt, struct mdt_request *request);
int mdt_serve_dump(struct mdt *mdt, struct mdt_request *request);

#endif
