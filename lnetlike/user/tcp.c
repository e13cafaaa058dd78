// SPDX-License-Identifier: GPL-2.0-or-later
/* The TCP driver. Bulk follows its frame in the stream. */
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#include "addr.h"
#include "peer.h"
#include "server.h"

#define MAX_GATHER 64 /* messages in one system call */
#define GATHER_BYTES (256 << 10) /* with this much in hand, no more are taken */
#define READS_PER_TURN 8
#define ACCEPTS_PER_TURN 64
#define LARGE_BULK (64 << 10)
#define PEEK_SIZE 512 /* to read beyond large bulk: more of the same is likely to follow */

struct tcp_listener {
	struct wnet_watch watch;
	struct wnet_node *node;

	LIST_ENTRY(tcp_listener) link;
	bool paused;
};

struct tcp_conn {
	struct wnet_conn conn;
	struct wnet_watch watch;
	bool connecting;
	bool blocked; /* until EPOLLOUT */
	bool after_large_bulk;
	struct wnet_message_list sending; /* the flushing thread's */
};

static struct tcp_conn *tcp_of(struct wnet_conn *conn)
{
	return wnet_container(conn, struct tcp_conn, conn);
}

static size_t unsent_size(const struct wnet_message *message)
{
	return message->head_size + message->bulk_size - message->sent;
}

static void set_blocked(struct tcp_conn *tcp, bool blocked)
{
	int error = wnet_node_watch(tcp->conn.node, EPOLL_CTL_MOD, &tcp->watch,
				    blocked ? EPOLLIN | EPOLLOUT : EPOLLIN);

	tcp->blocked = blocked;
	if (error)
		wnet_conn_fail(&tcp->conn, error, NULL);
}

/* Sends the messages' memory, up to the first that goes on in a file. */
static ssize_t send_memory(struct tcp_conn *tcp, size_t *wanted)
{
	struct iovec pieces[2 * MAX_GATHER];
	struct msghdr header = { .msg_iov = pieces };
	struct wnet_message *message;
	int flags = MSG_NOSIGNAL;

	*wanted = 0;
	TAILQ_FOREACH(message, &tcp->sending, link) {
		size_t head = message->head_size, head_sent = MIN(message->sent, head);
		size_t bulk_left = unsent_size(message) - (head - head_sent);

		if (head_sent < head)
			pieces[header.msg_iovlen++] =
				(struct iovec){ (char *)&message->frame + head_sent,
						head - head_sent };
		*wanted += head - head_sent;
		if (!bulk_left)
			continue;
		if (message->file >= 0) {
			flags |= MSG_MORE;
			break;
		}
		pieces[header.msg_iovlen++] =
			(struct iovec){ (char *)message->bulk + (message->sent - head_sent),
					bulk_left };
		*wanted += bulk_left;
	}
	return sendmsg(tcp->watch.fd, &header, flags);
}

/* Returns the bytes sent or an error, and stores how many it tried to send. */
static ssize_t send_some(struct tcp_conn *tcp, size_t *wanted)
{
	struct wnet_message *first = TAILQ_FIRST(&tcp->sending);
	ssize_t sent;

	if (first->file < 0 || first->sent < first->head_size) {
		sent = send_memory(tcp, wanted);
	} else {
		sent = sendfile(tcp->watch.fd, first->file, &first->file_offset,
				unsent_size(first));
		if (!sent)
			return -ENODATA;
		/* A short count may be the file's end, which only another call can tell. */
		*wanted = MAX(sent, 0);
	}
	return sent < 0 ? -errno : sent;
}

static bool gather(struct tcp_conn *tcp)
{
	struct wnet_message *message;
	size_t count = 0, bytes = 0;

	TAILQ_FOREACH(message, &tcp->sending, link) {
		count++;
		bytes += unsent_size(message);
	}
	while (count < MAX_GATHER && bytes < GATHER_BYTES &&
	       (message = wnet_conn_take(&tcp->conn))) {
		TAILQ_INSERT_TAIL(&tcp->sending, message, link);
		count++;
		bytes += unsent_size(message);
	}
	return count;
}

static void retire(struct tcp_conn *tcp, size_t sent)
{
	struct wnet_message *message, *next;

	for (message = TAILQ_FIRST(&tcp->sending); message && sent; message = next) {
		size_t piece = MIN(sent, unsent_size(message));

		next = TAILQ_NEXT(message, link);
		message->sent += piece;
		sent -= piece;
		if (!unsent_size(message)) {
			TAILQ_REMOVE(&tcp->sending, message, link);
			wnet_message_free(tcp->conn.node, message);
		}
	}
}

static void tcp_flush(struct wnet_conn *conn)
{
	struct tcp_conn *tcp = tcp_of(conn);

	while (!tcp->blocked && !conn->error && gather(tcp)) {
		size_t wanted = 0;
		ssize_t sent;

		wnet_node_unlock(conn->node);
		sent = send_some(tcp, &wanted);
		wnet_node_lock(conn->node);
		if (sent > 0)
			retire(tcp, sent);
		if (sent == -EAGAIN || (sent >= 0 && (size_t)sent < wanted))
			set_blocked(tcp, true);
		else if (sent == -ENODATA)
			wnet_conn_fail(conn, sent, "a file shrank while it was being sent");
		else if (sent < 0 && sent != -EINTR)
			wnet_conn_fail(conn, sent, NULL);
	}
}

/* Reads to where the bytes belong, and whatever follows them to the scratch buffer. */
static bool receive(struct tcp_conn *tcp)
{
	struct wnet_conn *conn = &tcp->conn;
	struct wnet_node *node = conn->node;
	struct iovec pieces[] = {
		{ conn->rx.to, conn->rx.left },
		{ node->scratch, sizeof(node->scratch) },
	};
	struct msghdr header = { .msg_iov = pieces, .msg_iovlen = 2 };
	size_t direct;
	ssize_t size;

	if (conn->rx.stage == WNET_RX_BULK)
		tcp->after_large_bulk = wnet_frame_bulk_sent(&conn->rx.frame) >= LARGE_BULK;
	if (tcp->after_large_bulk)
		pieces[1].iov_len = PEEK_SIZE;
	if (conn->rx.stage != WNET_RX_BULK)
		tcp->after_large_bulk = false;

	wnet_node_unlock(node);
	size = recvmsg(tcp->watch.fd, &header, 0);
	if (size <= 0)
		size = size ? -errno : -ECONNRESET;
	wnet_node_lock(node);
	if (size < 0) {
		if (size != -EAGAIN && size != -EINTR)
			wnet_conn_ended(conn, size);
		return false;
	}
	direct = MIN((size_t)size, pieces[0].iov_len);
	wnet_conn_received(conn, direct);
	wnet_conn_feed(conn, node->scratch, size - direct);
	return (size_t)size == pieces[0].iov_len + pieces[1].iov_len;
}

static void learn_local_addr(int fd, struct wnet_addr *addr)
{
	union wnet_sockaddr local = { 0 };
	socklen_t length = sizeof(local);

	getsockname(fd, &local.any, &length);
	wnet_addr_import(addr, &local.any, WNET_TCP);
}

static void finish_connecting(struct tcp_conn *tcp)
{
	int error = 0;
	socklen_t length = sizeof(error);

	getsockopt(tcp->watch.fd, SOL_SOCKET, SO_ERROR, &error, &length);
	tcp->connecting = false;
	if (error) {
		wnet_conn_fail(&tcp->conn, -error, NULL);
		return;
	}
	learn_local_addr(tcp->watch.fd, &tcp->conn.local);
	wnet_conn_established(&tcp->conn);
}

static void conn_ready(struct wnet_watch *watch, uint32_t events)
{
	struct tcp_conn *tcp = wnet_container(watch, struct tcp_conn, watch);

	if (tcp->connecting && !tcp->conn.error)
		finish_connecting(tcp);
	if (events & EPOLLOUT) {
		set_blocked(tcp, false);
		wnet_conn_flush_soon(&tcp->conn);
	}
	if (events & ~EPOLLOUT)
		for (int i = 0; i < READS_PER_TURN && !tcp->conn.error && receive(tcp); i++)
			continue;
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* Takes over @fd, also when it fails. */
static int add_conn(struct wnet_node *node, int fd, bool connecting, struct wnet_conn **conn)
{
	struct tcp_conn *tcp = calloc(1, sizeof(*tcp));
	int error = -ENOMEM;

	if (tcp) {
		tcp->watch.fd = fd;
		tcp->watch.ready = conn_ready;
		error = wnet_node_watch(node, EPOLL_CTL_ADD, &tcp->watch,
					connecting ? EPOLLOUT : EPOLLIN);
	}
	if (error) {
		free(tcp);
		close(fd);
		return error;
	}
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	tcp->connecting = connecting;
	TAILQ_INIT(&tcp->sending);
	wnet_conn_init(&tcp->conn, node, &wnet_tcp_driver);
	*conn = &tcp->conn;
	return 0;
}

static int open_socket(const union wnet_sockaddr *addr)
{
	int fd = socket(addr->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	return fd;
}

static int tcp_connect(struct wnet_node *node, const struct wnet_addr *addr,
		       struct wnet_conn **conn)
{
	union wnet_sockaddr remote;
	socklen_t length = wnet_addr_export(addr, &remote);
	int fd = open_socket(&remote);

	if (fd < 0)
		return fd;
	if (connect(fd, &remote.any, length) && errno != EINPROGRESS) {
		int error = -errno;

		close(fd);
		return error;
	}
	return add_conn(node, fd, true, conn);
}

static void tcp_close(struct wnet_conn *conn)
{
	const struct linger reset = { .l_onoff = 1 };
	struct tcp_conn *tcp = tcp_of(conn);

	/* What a client has given up on must not trickle in later. */
	if (conn->rail)
		setsockopt(tcp->watch.fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	wnet_node_watch(conn->node, EPOLL_CTL_DEL, &tcp->watch, 0);
	close(tcp->watch.fd);
	retire(tcp, SIZE_MAX);
}

static void listener_ready(struct wnet_watch *watch, uint32_t events)
{
	struct tcp_listener *listener = wnet_container(watch, struct tcp_listener, watch);
	struct wnet_node *node = listener->node;

	(void)events;
	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		union wnet_sockaddr remote;
		socklen_t length = sizeof(remote);
		int fd = accept4(watch->fd, &remote.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
		struct wnet_conn *conn;

		if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
			const char *cause = strerror(errno);

			listener->paused = true;
			wnet_node_watch(node, EPOLL_CTL_MOD, watch, 0);
			wnet_node_log(node, "cannot accept a connection: %s", cause);
		}
		if (fd < 0 || add_conn(node, fd, false, &conn))
			return;
		wnet_addr_import(&conn->remote, &remote.any, WNET_TCP);
		learn_local_addr(fd, &conn->local);
		wnet_server_accepted(conn);
	}
}

static int open_listener(const struct wnet_addr *addr)
{
	union wnet_sockaddr local;
	socklen_t length = wnet_addr_export(addr, &local);
	int fd = open_socket(&local), error;

	if (fd == -EAFNOSUPPORT && wnet_addr_is_any(addr)) {
		local.in.sin_family = AF_INET;
		length = sizeof(local.in);
		fd = open_socket(&local);
	}
	if (fd < 0)
		return fd;
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (local.any.sa_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	if (!bind(fd, &local.any, length) && !listen(fd, SOMAXCONN))
		return fd;
	error = -errno;
	close(fd);
	return error;
}

static int tcp_listen(struct wnet_node *node, struct wnet_addr *addr)
{
	struct tcp_listener *listener;
	int fd = open_listener(addr), error = -ENOMEM;
	struct wnet_addr bound;

	if (fd < 0)
		return fd;
	listener = calloc(1, sizeof(*listener));
	if (listener) {
		listener->node = node;
		listener->watch = (struct wnet_watch){ fd, listener_ready };
		error = wnet_node_watch(node, EPOLL_CTL_ADD, &listener->watch, EPOLLIN);
	}
	if (error) {
		free(listener);
		close(fd);
		return error;
	}
	LIST_INSERT_HEAD(&node->tcp_listeners, listener, link);
	learn_local_addr(fd, &bound);
	addr->port = bound.port;
	return 0;
}

static void tcp_tick(struct wnet_node *node)
{
	struct tcp_listener *listener;

	LIST_FOREACH(listener, &node->tcp_listeners, link)
		if (listener->paused)
			listener->paused =
				wnet_node_watch(node, EPOLL_CTL_MOD, &listener->watch, EPOLLIN);
}

static void tcp_stop_listening(struct wnet_node *node)
{
	struct tcp_listener *listener, *next;

	for (listener = LIST_FIRST(&node->tcp_listeners); listener; listener = next) {
		next = LIST_NEXT(listener, link);
		wnet_node_watch(node, EPOLL_CTL_DEL, &listener->watch, 0);
		close(listener->watch.fd);
		free(listener);
	}
	LIST_INIT(&node->tcp_listeners);
}

const struct wnet_driver wnet_tcp_driver = {
	.listen = tcp_listen,
	.connect = tcp_connect,
	.flush = tcp_flush,
	.close = tcp_close,
	.tick = tcp_tick,
	.stop_listening = tcp_stop_listening,
};
