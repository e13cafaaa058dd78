// SPDX-License-Identifier: GPL-2.0-or-later
/* Addresses as text, and as the socket interface has them. */
#include <linux/ctype.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <net/ipv6.h>

#include "addr.h"
#include "wnet.h"

int wnet_addr_export(const struct wnet_addr *addr, union wnet_sockaddr *to)
{
	__be16 port = htons(le16_to_cpu(addr->port));
	struct in6_addr ip;

	memcpy(&ip, addr->ip, sizeof(ip));
	memset(to, 0, sizeof(*to));
	if (ipv6_addr_v4mapped(&ip)) {
		to->in.sin_family = AF_INET;
		to->in.sin_port = port;
		to->in.sin_addr.s_addr = ip.s6_addr32[3];
		return sizeof(to->in);
	}
	to->in6.sin6_family = AF_INET6;
	to->in6.sin6_port = port;
	to->in6.sin6_addr = ip;
	return sizeof(to->in6);
}

/* Each parser takes its part from the start of [@text, @end), and returns what follows or NULL. */

static const char *parse_ip(const char *text, const char *end, struct wnet_addr *addr)
{
	const char *stop = text, *parsed;

	if (text < end && *text == '[') {
		stop = memchr(text, ']', end - text);
		if (!stop || !in6_pton(text + 1, stop - text - 1, addr->ip, -1, &parsed))
			return NULL;
		return parsed == stop ? stop + 1 : NULL;
	}
	while (stop < end && (isdigit(*stop) || *stop == '.'))
		stop++;
	addr->ip[10] = 0xff;
	addr->ip[11] = 0xff;
	return in4_pton(text, stop - text, addr->ip + 12, -1, &parsed) && parsed == stop ? stop :
											   NULL;
}

static const char *parse_port(const char *text, const char *end, struct wnet_addr *addr)
{
	unsigned int port = 0;

	addr->port = cpu_to_le16(WNET_DEFAULT_PORT);
	if (text == end || *text != ':')
		return text;
	for (text++; text < end && isdigit(*text) && port <= U16_MAX; text++)
		port = port * 10 + (*text - '0');
	addr->port = cpu_to_le16(port);
	return port && port <= U16_MAX ? text : NULL;
}

static bool is_word(const char *text, const char *end, const char *word)
{
	return end - text == strlen(word) && !strncasecmp(text, word, end - text);
}

int wnet_addr_parse(const char *text, size_t length, struct wnet_addr *addr)
{
	const char *end = text + length;

	memset(addr, 0, sizeof(*addr));
	text = parse_ip(text, end, addr);
	if (text)
		text = parse_port(text, end, addr);
	if (!text)
		return -EINVAL;
	if (text == end || is_word(text, end, "@tcp"))
		addr->net = WNET_TCP;
	else if (is_word(text, end, "@rdma"))
		addr->net = WNET_RDMA;
	return addr->net ? 0 : -EINVAL;
}
EXPORT_SYMBOL_GPL(wnet_addr_parse);

void wnet_addr_format(const struct wnet_addr *addr, char text[WNET_ADDR_TEXT_SIZE])
{
	union wnet_sockaddr socket_addr;

	wnet_addr_export(addr, &socket_addr);
	snprintf(text, WNET_ADDR_TEXT_SIZE, "%pISpc@%s", &socket_addr,
		 addr->net == WNET_RDMA ? "rdma" : "tcp");
}
EXPORT_SYMBOL_GPL(wnet_addr_format);
