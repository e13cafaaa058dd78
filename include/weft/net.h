/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/* Addresses and limits, common to both halves of the transport and their callers. */
#ifndef WEFT_NET_H
#define WEFT_NET_H

#include <weft/types.h>

#define WNET_DEFAULT_PORT 7988
#define WNET_KEY_SIZE 32
#define WNET_REALM_MAX 32 /* the name that a key belongs to, without its NUL */
#define WNET_MAX_ADDRS 8
#define WNET_MAX_BODY (32 << 10)
#define WNET_MAX_BULK (1 << 20)
#define WNET_URGENT_CREDITS 16 /* a server keeps at least this many for urgent requests */
#define WNET_ADDR_TEXT_SIZE 64

enum wnet_net {
	WNET_TCP = 1,
	WNET_RDMA = 2,
};

/* As text: 192.0.2.1, 192.0.2.1:7988@tcp, [2001:db8::1]@rdma. */
struct wnet_addr {
	__u8 ip[16]; /* IPv4 is mapped into IPv6 */
	__le16 port;
	__u8 net;
	__u8 reserved[5];
};

static_assert(sizeof(struct wnet_addr) == 24, "wire format");

#endif
