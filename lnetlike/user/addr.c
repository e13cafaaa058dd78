// SPDX-License-Identifier: GPL-2.0-or-later
#include <arpa/inet.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <strings.h>

#include "addr.h"
#include "wnet.h"

#define MAX_HOST 253

static const uint8_t mapped_prefix[12] = { [10] = 0xff, [11] = 0xff };

static bool is_ipv4(const struct wnet_addr *addr)
{
	return !memcmp(addr->ip, mapped_prefix, sizeof(mapped_prefix));
}

bool wnet_addr_is_any(const struct wnet_addr *addr)
{
	return !memcmp(addr->ip, &in6addr_any, sizeof(addr->ip));
}

socklen_t wnet_addr_export(const struct wnet_addr *addr, union wnet_sockaddr *to)
{
	memset(to, 0, sizeof(*to));
	if (is_ipv4(addr)) {
		to->in.sin_family = AF_INET;
		to->in.sin_port = htons(le16_to_cpu(addr->port));
		memcpy(&to->in.sin_addr, addr->ip + sizeof(mapped_prefix), sizeof(to->in.sin_addr));
		return sizeof(to->in);
	}
	to->in6.sin6_family = AF_INET6;
	to->in6.sin6_port = htons(le16_to_cpu(addr->port));
	memcpy(&to->in6.sin6_addr, addr->ip, sizeof(addr->ip));
	return sizeof(to->in6);
}

void wnet_addr_import(struct wnet_addr *addr, const struct sockaddr *from, enum wnet_net net)
{
	memset(addr, 0, sizeof(*addr));
	addr->net = net;
	if (from->sa_family == AF_INET) {
		const struct sockaddr_in *in = (const void *)from;

		memcpy(addr->ip, mapped_prefix, sizeof(mapped_prefix));
		memcpy(addr->ip + sizeof(mapped_prefix), &in->sin_addr, sizeof(in->sin_addr));
		addr->port = cpu_to_le16(ntohs(in->sin_port));
	} else if (from->sa_family == AF_INET6) {
		const struct sockaddr_in6 *in6 = (const void *)from;

		memcpy(addr->ip, &in6->sin6_addr, sizeof(addr->ip));
		addr->port = cpu_to_le16(ntohs(in6->sin6_port));
	}
}

void wnet_addr_format(const struct wnet_addr *addr, char text[WNET_ADDR_TEXT_SIZE])
{
	const char *net = addr->net == WNET_RDMA ? "rdma" : "tcp";
	unsigned int port = le16_to_cpu(addr->port);
	char ip[INET6_ADDRSTRLEN];

	if (is_ipv4(addr)) {
		inet_ntop(AF_INET, addr->ip + sizeof(mapped_prefix), ip, sizeof(ip));
		snprintf(text, WNET_ADDR_TEXT_SIZE, "%s:%u@%s", ip, port, net);
	} else {
		inet_ntop(AF_INET6, addr->ip, ip, sizeof(ip));
		snprintf(text, WNET_ADDR_TEXT_SIZE, "[%s]:%u@%s", ip, port, net);
	}
}

/* The parsers below return what is wrong, or NULL. Each cuts its part off the end of @text. */

static const char *parse_net(char *text, enum wnet_net *net)
{
	char *at = strchr(text, '@');

	*net = WNET_TCP;
	if (!at)
		return NULL;
	*at++ = '\0';
	if (!strcasecmp(at, "rdma"))
		*net = WNET_RDMA;
	else if (strcasecmp(at, "tcp"))
		return "the network after @ must be tcp or rdma";
	return NULL;
}

static const char *parse_port(char *text, unsigned int *port)
{
	char *host_end = text[0] == '[' ? strchr(text, ']') : text;
	char *colon = host_end ? strchr(host_end, ':') : NULL;

	*port = WNET_DEFAULT_PORT;
	if (!colon)
		return NULL;
	*colon++ = '\0';
	if (strchr(colon, ':'))
		return "an IPv6 address must be in brackets";
	*port = *colon ? 0 : UINT_MAX;
	for (; *colon && *port <= UINT16_MAX; colon++)
		*port = *colon >= '0' && *colon <= '9' ? *port * 10 + (*colon - '0') : UINT_MAX;
	return *port > UINT16_MAX ? "the port must be a number up to 65535" : NULL;
}

/* A name stands for its first address, IPv4 if it has one: the others may be other hosts. */
static const char *look_up(const char *name, struct wnet_addr *addr, enum wnet_net net)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *list, *best;
	int error = getaddrinfo(name, NULL, &hints, &list);

	if (error)
		return error == EAI_NONAME ? "no host has that name" : gai_strerror(error);
	for (best = list; best && best->ai_family != AF_INET;)
		best = best->ai_next;
	wnet_addr_import(addr, (best ? best : list)->ai_addr, net);
	freeaddrinfo(list);
	return NULL;
}

static const char *parse_host(char *text, struct wnet_addr *addr, enum wnet_net net)
{
	union wnet_sockaddr numeric = { 0 };
	size_t length = strlen(text);

	if (!length)
		return "the host is missing";
	if (text[0] == '[') {
		if (text[length - 1] != ']')
			return "an IPv6 address must end with ]";
		text[length - 1] = '\0';
		numeric.any.sa_family = AF_INET6;
		if (inet_pton(AF_INET6, text + 1, &numeric.in6.sin6_addr) != 1)
			return "not an IPv6 address";
	} else if (strspn(text, "0123456789.") == length) {
		/* The resolver would take 10.1 for 10.0.0.1, and 010 for 8. */
		numeric.any.sa_family = AF_INET;
		if (inet_pton(AF_INET, text, &numeric.in.sin_addr) != 1)
			return "not an IPv4 address";
	} else {
		return look_up(text, addr, net);
	}
	wnet_addr_import(addr, &numeric.any, net);
	return NULL;
}

static const char *parse(const char *text, size_t length, struct wnet_addr *addr)
{
	char copy[MAX_HOST + sizeof(":65535@rdma")];
	enum wnet_net net;
	unsigned int port;
	const char *why;

	if (length >= sizeof(copy))
		return "the address is too long";
	memcpy(copy, text, length);
	copy[length] = '\0';
	why = parse_net(copy, &net);
	if (why)
		return why;
	why = parse_port(copy, &port);
	if (why)
		return why;
	why = parse_host(copy, addr, net);
	addr->port = cpu_to_le16(port);
	return why;
}

int wnet_addr_resolve(const char *text, struct wnet_addr *addrs, unsigned int room,
		      const char **why)
{
	for (unsigned int count = 0;; count++) {
		size_t length = strcspn(text, ",");

		*why = count < room ? parse(text, length, &addrs[count]) : "too many addresses";
		if (*why)
			return -EINVAL;
		if (!text[length])
			return count + 1;
		text += length + 1;
	}
}
