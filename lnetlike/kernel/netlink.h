/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef WNET_NETLINK_H
#define WNET_NETLINK_H

int wnet_netlink_register(void);
void wnet_netlink_unregister(void);

#endif
