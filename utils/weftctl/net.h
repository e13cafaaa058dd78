/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands of `weftctl net`, and their way to weftnet.ko. */
#ifndef WEFTCTL_NET_H
#define WEFTCTL_NET_H

#include <jansson.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <stdint.h>
#include <weft/netlink.h>

int weftctl_net_show(int argc, char **argv);
int weftctl_net_set(int argc, char **argv);
int weftctl_net_ping(int argc, char **argv);
int weftctl_net_selftest(int argc, char **argv);

/* Reads optarg as seconds, from @min_ms to an hour. Logs the cause of an error. */
int weftctl_parse_seconds(const char *option, uint32_t min_ms, uint32_t *ms);
/* wnet_strerror(), for an error on the way to @addr. */
const char *weftctl_net_strerror(int error, const struct wnet_addr *addr);

/* A request for weftctl_netlink_call(), to which the caller adds attributes. */
struct nl_msg *weftctl_netlink_request(enum wnet_command command, bool is_dump);
/*
 * Sends and frees @request, and gives each reply's attributes to @take. Logs the cause of
 * an error, but for -ENXIO and -EBUSY, which mean what the command says.
 */
int weftctl_netlink_call(struct nl_msg *request,
			 void (*take)(struct nlattr **attributes, void *context), void *context);
/* An attribute of 32 or 64 bits, or zero if it is absent. */
uint64_t weftctl_netlink_number(const struct nlattr *attribute);

#endif
