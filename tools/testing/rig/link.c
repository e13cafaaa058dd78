// SPDX-License-Identifier: GPL-2.0-or-later
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "link.h"

#define HEADER offsetof(struct link_frame, data)

/* The control network, as network.py lays it out. The rig sets WEFT_NODE inside it only. */
struct sockaddr_in link_address(const char *node)
{
	static const char *const nodes[] = { "server", "client", "client2", "host" };
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(7000) };

	if (!getenv("WEFT_NODE"))
		errx(125, "this works only inside tools/testing/vm");
	for (size_t i = 0; i < sizeof(nodes) / sizeof(*nodes); i++) {
		address.sin_addr.s_addr = htonl(inet_network("198.51.100.1") + i);
		if (!strcmp(node, nodes[i]))
			return address;
	}
	errx(125, "no node is called %s: try server, client, client2 or host", node);
}

int link_socket(void)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;

	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		err(125, "socket");
	return fd;
}

bool link_write(int fd, const void *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t wrote = write(fd, (const char *)data + done, length - done);

		if (wrote < 0)
			return false;
		done += wrote;
	}
	return true;
}

bool link_send(int fd, struct link_frame *frame, enum link_kind kind, size_t length)
{
	frame->kind = kind;
	frame->length = length;
	return link_write(fd, frame, HEADER + length);
}

bool link_receive(int fd, struct link_frame *frame)
{
	return recv(fd, frame, HEADER, MSG_WAITALL) == HEADER && frame->length &&
	       frame->length <= sizeof(frame->data) &&
	       recv(fd, frame->data, frame->length, MSG_WAITALL) == frame->length;
}
