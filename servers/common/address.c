// SPDX-License-Identifier: GPL-2.0-or-later
#include <ifaddrs.h>
#include <net/if.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/address.h"
#include "servers/common/log.h"

const char *weft_addrs_format(const struct wnet_addr *addrs, unsigned int count,
			      char text[WEFT_ADDRS_TEXT_SIZE])
{
	char *end = text;
	unsigned int i;

	*end = 0;
	for (i = 0; i < count; i++) {
		if (i)
			*end++ = ',';
		wnet_addr_format(&addrs[i], end);
		end += strlen(end);
	}
	return text;
}

int weft_addrs_resolve(const char *what, const char *text, struct wnet_addr *addrs,
		       unsigned int room)
{
	const char *why = "there are too many addresses";
	int count = room ? wnet_addr_resolve(text, addrs, room, &why) : -EINVAL;

	return count < 0 ? weft_fail(count, "%s '%s': %s", what, text, why) : count;
}

static void map_ip(const struct sockaddr *address, int family, __u8 *ip)
{
	if (family == AF_INET6) {
		memcpy(ip, &((const struct sockaddr_in6 *)address)->sin6_addr, WEFT_IP_SIZE);
		return;
	}
	memset(ip, 0, 10);
	memset(ip + 10, 0xff, 2);
	memcpy(ip + 12, &((const struct sockaddr_in *)address)->sin_addr, 4);
}

static bool describe(const struct ifaddrs *entry, struct weft_interface *interface)
{
	int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
	__u8 mask[WEFT_IP_SIZE];
	unsigned int i;

	if ((family != AF_INET && family != AF_INET6) || !entry->ifa_netmask ||
	    !(entry->ifa_flags & IFF_UP))
		return false;
	map_ip(entry->ifa_addr, family, interface->ip);
	map_ip(entry->ifa_netmask, family, mask);
	interface->prefix_bits = family == AF_INET ? 80 : 0;
	for (i = 0; i < WEFT_IP_SIZE; i++)
		interface->prefix_bits += __builtin_popcount(mask[i]);
	/* A link-local address means nothing without its interface. */
	return !weft_ip_is_loopback(interface->ip) &&
	       !(interface->ip[0] == 0xfe && (interface->ip[1] & 0xc0) == 0x80);
}

void weft_write_interfaces(struct weft_writer *writer)
{
	struct ifaddrs *all, *entry;
	unsigned int count = 0;

	if (getifaddrs(&all))
		return;
	for (entry = all; entry && count < WEFT_MAX_INTERFACES; entry = entry->ifa_next) {
		struct weft_interface interface = {}, *record;

		if (!describe(entry, &interface))
			continue;
		record = weft_write(writer, WEFT_REC_INTERFACE, sizeof(interface), NULL, 0);
		if (record)
			*record = interface;
		count++;
	}
	freeifaddrs(all);
}
