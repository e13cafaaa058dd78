// SPDX-License-Identifier: GPL-2.0-or-later
#include <sys/param.h>

#include "servers/mgt/route.h"

#define REC_ORIGIN WEFT_REC_FIRST_STORED
#define REC_BESIDE (WEFT_REC_FIRST_STORED + 1)

/* Where a target on another host than the MGS registered from. */
struct origin {
	__u8 ip[WEFT_IP_SIZE];
};

/* The MGS on whose host a target is, in a map that is shared. */
struct beside {
	__u8 uuid[WEFT_UUID_SIZE];
};

static bool same_ip(const __u8 *a, const __u8 *b)
{
	return !memcmp(a, b, WEFT_IP_SIZE);
}

static bool is_from_here(const struct weft_route *route)
{
	return weft_ip_is_loopback(route->remote.ip) || same_ip(route->remote.ip, route->local.ip);
}

static const struct weft_interface *next_interface(struct weft_reader *reader)
{
	return weft_read_type(reader, WEFT_REC_INTERFACE, sizeof(struct weft_interface));
}

int weft_route_note(const struct weft_route *route, const struct weft_record *target,
		    const struct wnet_incoming *request, struct weft_writer *writer)
{
	struct weft_reader reader = weft_reader(request->body, request->body_size);
	const struct wnet_addr *addrs = weft_record_tail(target);
	size_t count = weft_record_tail_size(target) / sizeof(*addrs), i;
	bool any = false, reachable = is_from_here(route);
	const struct weft_interface *interface;

	for (i = 0; i < count; i++) {
		if (!addrs[i].port || (addrs[i].net != WNET_TCP && addrs[i].net != WNET_RDMA))
			return -EINVAL;
		any |= weft_ip_is_any(addrs[i].ip);
		reachable |= !weft_ip_is_loopback(addrs[i].ip);
	}
	if (!reachable)
		return -EDESTADDRREQ;
	if (!is_from_here(route))
		memcpy(weft_write(writer, REC_ORIGIN, sizeof(struct origin), NULL, 0),
		       route->remote.ip, WEFT_IP_SIZE);
	else if (route->home->is_shared)
		memcpy(weft_write(writer, REC_BESIDE, sizeof(struct beside), NULL, 0),
		       route->home->uuid, WEFT_UUID_SIZE);
	for (i = 0; any && i < WEFT_MAX_INTERFACES && (interface = next_interface(&reader)); i++)
		memcpy(weft_write(writer, WEFT_REC_INTERFACE, sizeof(*interface), NULL, 0),
		       interface, sizeof(*interface));
	return 0;
}

static bool is_neighbour(const struct weft_interface *interface, const __u8 *ip)
{
	unsigned int bits = MIN(interface->prefix_bits, 8 * WEFT_IP_SIZE), bytes = bits / 8;

	/* The same address on two hosts is that of a private bridge, such as Docker's. */
	if (same_ip(interface->ip, ip) || memcmp(interface->ip, ip, bytes))
		return false;
	return !(bits % 8) || !((interface->ip[bytes] ^ ip[bytes]) >> (8 - bits % 8));
}

static bool is_near(const struct weft_route_home *home, const struct weft_interface *interface)
{
	struct weft_reader reader = weft_reader(home->interfaces, home->size);
	const struct weft_interface *own;

	while ((own = next_interface(&reader)))
		if (is_neighbour(interface, own->ip))
			return true;
	return false;
}

/*
 * On the MGS's host, the address that the asker has just used. Elsewhere, the one on the subnet
 * where the asker found the MGS, else the one that the target used, else one near the MGS.
 */
static const __u8 *choose_ip(const struct weft_route *route, bool is_here,
			     struct weft_reader reader, bool only_v4)
{
	const struct origin *origin =
		weft_find(reader.next, reader.left, REC_ORIGIN, sizeof(*origin));
	const __u8 *known = origin ? origin->ip : is_here ? route->local.ip : NULL;
	const __u8 *neighbour = NULL, *near = NULL, *first = NULL;
	const struct weft_interface *interface;

	if (known && only_v4 && !weft_ip_is_v4(known))
		known = NULL;
	if (known && is_here)
		return known;
	while ((interface = next_interface(&reader))) {
		if (only_v4 && !weft_ip_is_v4(interface->ip))
			continue;
		first = first ?: interface->ip;
		if (!known && !near && is_near(route->home, interface))
			near = interface->ip;
		if (is_neighbour(interface, route->local.ip) &&
		    (!neighbour || (known && same_ip(interface->ip, known))))
			neighbour = interface->ip;
	}
	return neighbour ?: known ?: near ?: first;
}

static unsigned int list_addrs(const struct weft_route *route, bool is_here, const void *records,
			       size_t size, struct wnet_addr addrs[WNET_MAX_ADDRS])
{
	const struct wnet_addr *stored = weft_record_tail(records);
	size_t nr_stored = MIN(weft_record_tail_size(records) / sizeof(*stored), WNET_MAX_ADDRS), i;
	unsigned int count = 0;

	for (i = 0; i < nr_stored; i++) {
		const __u8 *ip = stored[i].ip;

		if (weft_ip_is_any(ip))
			ip = choose_ip(route, is_here, weft_reader(records, size),
				       weft_ip_is_v4(ip));
		if (!ip || (weft_ip_is_loopback(ip) && (!is_here || !is_from_here(route))))
			continue;
		addrs[count] = stored[i];
		memcpy(addrs[count++].ip, ip, WEFT_IP_SIZE);
	}
	return count;
}

unsigned int weft_route_addrs(const struct weft_route *route, const void *records, size_t size,
			      struct wnet_addr addrs[WNET_MAX_ADDRS])
{
	const struct beside *beside = weft_find(records, size, REC_BESIDE, sizeof(*beside));
	unsigned int count;

	if (weft_find(records, size, REC_ORIGIN, sizeof(struct origin)))
		return list_addrs(route, false, records, size, addrs);
	if (beside ? !memcmp(beside->uuid, route->home->uuid, WEFT_UUID_SIZE) :
		     route->home->is_first)
		return list_addrs(route, true, records, size, addrs);
	count = list_addrs(route, false, records, size, addrs);
	/* One that has only loopback is of no use unless the two MGSs have one host. */
	return count || !is_from_here(route) ? count :
					       list_addrs(route, true, records, size, addrs);
}
