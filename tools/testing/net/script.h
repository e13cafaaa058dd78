/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A server that misbehaves on request. */
#ifndef WNET_SCRIPT_H
#define WNET_SCRIPT_H

#include "lnetlike/test_script.h"
#include "lnetlike/user/wnet.h"

/* There is one server in a process. Port zero picks one. */
int script_start(struct wnet_addr *addrs, unsigned int nr_addrs);
void script_stop(void);
/*
 * Inside a batch: changes one bit of what was last queued on @conn, and if @forged
 * one of the header, whose checksum it then makes right.
 */
bool script_garble(struct wnet_conn *conn, uint32_t seed, bool forged); /* false: it has left */

#endif
