// SPDX-License-Identifier: GPL-2.0-or-later
/* rig-agent NODE: the first process of a node. It runs the commands that `on` sends. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "link.h"

static struct link_frame frame;

static void execute(void)
{
	char **words = calloc(frame.length, sizeof(*words)), *end = frame.data + frame.length;
	size_t count = 0;

	if (!words || end[-1])
		errx(125, "bad command");
	for (char *word = strchr(frame.data, 0) + 1; word < end; word = strchr(word, 0) + 1)
		words[count++] = word;
	if (chdir(frame.data))
		err(125, "%s", frame.data);
	setsid();
	execvp(words[0], words);
	err(127, "%s", words[0]);
}

static void forward(int fd, struct pollfd *from, enum link_kind kind)
{
	ssize_t got = read(from->fd, frame.data, sizeof(frame.data));

	if (got > 0)
		link_send(fd, &frame, kind, got);
	else
		from->fd = -1;
}

/* It ends with the command, though a daemon that this started may still hold the pipes. */
static void relay_output(int fd, int out, int errors, pid_t child)
{
	struct pollfd events[] = {
		{ .fd = out, .events = POLLIN },
		{ .fd = errors, .events = POLLIN },
		{ .fd = pidfd_open(child, 0), .events = POLLIN },
	};

	while (poll(events, 3, -1) > 0 &&
	       (events[0].revents || events[1].revents || !events[2].revents)) {
		if (events[0].revents)
			forward(fd, &events[0], LINK_STDOUT);
		if (events[1].revents)
			forward(fd, &events[1], LINK_STDERR);
	}
}

static void serve(int fd)
{
	int out[2], errors[2], status;
	pid_t child;

	signal(SIGCHLD, SIG_DFL);
	if (!link_receive(fd, &frame) || pipe2(out, O_CLOEXEC) || pipe2(errors, O_CLOEXEC))
		return;
	child = fork();
	if (child < 0)
		err(125, "fork");
	if (!child) {
		dup2(fd, STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		dup2(errors[1], STDERR_FILENO);
		execute();
	}
	close(out[1]);
	close(errors[1]);
	relay_output(fd, out[0], errors[0], child);
	waitpid(child, &status, 0);
	frame.data[0] = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	link_send(fd, &frame, LINK_STATUS, 1);
	/* Closing with input unread would reset the connection, and lose the status. */
	while (read(fd, frame.data, sizeof(frame.data)) > 0)
		;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address;
	int listener = link_socket();

	if (argc != 2)
		errx(125, "usage: rig-agent NODE");
	address = link_address(argv[1]);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 64))
		err(125, "listening as %s", argv[1]);
	signal(SIGCHLD, SIG_IGN);
	dprintf(STDOUT_FILENO, "rig: ready\n");
	for (;;) {
		// cppcheck-suppress nullPointer
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0)
			err(125, "accept");
		if (!fork()) {
			close(listener);
			serve(fd);
			_exit(0);
		}
		close(fd);
	}
}
