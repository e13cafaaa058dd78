/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Kinds of addresses, and what a server tells the MGS of its own. */
#ifndef WEFT_COMMON_ADDRESS_H
#define WEFT_COMMON_ADDRESS_H

#include <netinet/in.h>
#include <weft/wire.h>

#define WEFT_IP_SIZE 16
#define WEFT_MAX_INTERFACES 64

struct weft_interface {
	__u8 ip[WEFT_IP_SIZE];
	__u8 prefix_bits; /* of its subnet, in the mapped form: 96 more for IPv4 */
	__u8 reserved[7];
};

static_assert(sizeof(struct weft_interface) == 24, "wire format");

static inline bool weft_ip_is_v4(const __u8 *ip)
{
	return !memcmp(ip, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
}

static inline bool weft_ip_is_any(const __u8 *ip)
{
	return weft_ip_is_v4(ip) ? !memcmp(ip + 12, "\0\0\0\0", 4) :
				   !memcmp(ip, &in6addr_any, WEFT_IP_SIZE);
}

static inline bool weft_ip_is_loopback(const __u8 *ip)
{
	return weft_ip_is_v4(ip) ? ip[12] == 127 : !memcmp(ip, &in6addr_loopback, WEFT_IP_SIZE);
}

#define WEFT_ADDRS_TEXT_SIZE (WNET_MAX_ADDRS * WNET_ADDR_TEXT_SIZE)

/* Up to WNET_MAX_ADDRS of them, with commas between. Returns @text. */
const char *weft_addrs_format(const struct wnet_addr *addrs, unsigned int count,
			      char text[WEFT_ADDRS_TEXT_SIZE]);
/* Resolves what the user gave for @what. Returns the count, or an error that it has logged. */
int weft_addrs_resolve(const char *what, const char *text, struct wnet_addr *addrs,
		       unsigned int room);
/* Appends an INTERFACE for each address of this host that others may be able to reach. */
void weft_write_interfaces(struct weft_writer *writer);

#endif
