/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How `on` has a node's agent run a command. It sends one COMMAND frame, and the
 * rest of its stream is the command's input. Output frames come back, then STATUS.
 */
#ifndef RIG_LINK_H
#define RIG_LINK_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

enum link_kind {
	LINK_COMMAND, /* the directory, then the arguments, each ending in NUL */
	LINK_STDOUT,
	LINK_STDERR,
	LINK_STATUS, /* one byte, as a shell would report it */
};

struct link_frame {
	uint32_t kind;
	uint32_t length;
	char data[1 << 17];
};

struct sockaddr_in link_address(const char *node);
int link_socket(void);
bool link_write(int fd, const void *data, size_t length);
bool link_send(int fd, struct link_frame *frame, enum link_kind kind, size_t length);
bool link_receive(int fd, struct link_frame *frame);

#endif
