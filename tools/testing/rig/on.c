// SPDX-License-Identifier: GPL-2.0-or-later
/* on NODE COMMAND...: runs a command on a node of the rig, with this input, output and status. */
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "link.h"

static struct link_frame frame;

static void send_command(int fd, char **words)
{
	size_t length;

	if (!getcwd(frame.data, sizeof(frame.data)))
		err(125, "the current directory");
	for (length = strlen(frame.data) + 1; *words; words++) {
		size_t size = strlen(*words) + 1;

		if (size > sizeof(frame.data) - length)
			errx(125, "the command is too long");
		memcpy(frame.data + length, *words, size);
		length += size;
	}
	if (!link_send(fd, &frame, LINK_COMMAND, length))
		err(125, "sending the command");
}

static void forward_input(int fd, pid_t parent)
{
	ssize_t got;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		return;
	do
		got = read(STDIN_FILENO, frame.data, sizeof(frame.data));
	while (got > 0 && link_write(fd, frame.data, got));
	shutdown(fd, SHUT_WR);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address;
	pid_t self = getpid(), child;
	int fd;

	if (argc < 3)
		errx(125, "usage: on server|client|client2|host COMMAND...");
	address = link_address(argv[1]);
	fd = link_socket();
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
		err(125, "%s", argv[1]);
	send_command(fd, argv + 2);
	child = fork();
	if (child < 0)
		err(125, "fork");
	if (!child) {
		forward_input(fd, self);
		_exit(0);
	}
	while (link_receive(fd, &frame)) {
		if (frame.kind == LINK_STATUS)
			return (unsigned char)frame.data[0];
		if (!link_write(frame.kind == LINK_STDOUT ? STDOUT_FILENO : STDERR_FILENO,
				frame.data, frame.length))
			err(125, "output");
	}
	errx(125, "%s went away", argv[1]);
}
