// SPDX-License-Identifier: GPL-2.0-or-later
/* The TCP driver. Bulk follows its frame in the stream, to and from the caller's pages. */
#include <linux/module.h>
#include <linux/slab.h>
#include <net/tcp.h>

#include "addr.h"
#include "compat.h"
#include "input.h"
#include "output.h"
#include "rail.h"

#define READ_AHEAD 1024 /* takes a small reply, header and body, in one call */
#define BYTES_PER_TURN (2 << 20)

struct tcp_connection {
	struct socket *sock;
	void (*state_change)(struct sock *sk);
	void (*data_ready)(struct sock *sk);
	void (*write_space)(struct sock *sk);
	void (*error_report)(struct sock *sk);
	char ahead[READ_AHEAD];
};

static void on_event(struct sock *sk)
{
	read_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_user_data)
		wnet_rail_wake(sk->sk_user_data);
	read_unlock_bh(&sk->sk_callback_lock);
}

static void on_write_space(struct sock *sk)
{
	read_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_user_data && sk_stream_is_writeable(sk) &&
	    test_and_clear_bit(SOCK_NOSPACE, &sk->sk_socket->flags))
		wnet_rail_wake_sender(sk->sk_user_data);
	read_unlock_bh(&sk->sk_callback_lock);
}

/* A program's socket faults pages in under its lock; this one is used under page locks. */
static void reclassify(struct sock *sk)
{
#ifdef CONFIG_DEBUG_LOCK_ALLOC
	static struct lock_class_key spin_keys[2], owner_keys[2];

	if (sk->sk_family == AF_INET)
		sock_lock_init_class_and_name(sk, "slock-AF_INET-WNET", &spin_keys[0],
					      "sk_lock-AF_INET-WNET", &owner_keys[0]);
	else
		sock_lock_init_class_and_name(sk, "slock-AF_INET6-WNET", &spin_keys[1],
					      "sk_lock-AF_INET6-WNET", &owner_keys[1]);
#endif
}

static void take_callbacks(struct tcp_connection *tcp, struct wnet_rail *rail)
{
	struct sock *sk = tcp->sock->sk;

	write_lock_bh(&sk->sk_callback_lock);
	tcp->state_change = sk->sk_state_change;
	tcp->data_ready = sk->sk_data_ready;
	tcp->write_space = sk->sk_write_space;
	tcp->error_report = sk->sk_error_report;
	sk->sk_user_data = rail;
	sk->sk_state_change = on_event;
	sk->sk_data_ready = on_event;
	sk->sk_write_space = on_write_space;
	sk->sk_error_report = on_event;
	write_unlock_bh(&sk->sk_callback_lock);
}

static int wnet_tcp_connect(struct wnet_rail *rail, const struct wnet_addr *addr)
{
	struct tcp_connection *tcp = kzalloc(sizeof(*tcp), GFP_NOFS);
	union wnet_sockaddr remote;
	int length = wnet_addr_export(addr, &remote);
	int error;

	if (!tcp)
		return -ENOMEM;
	error = sock_create_kern(rail->peer->config.net, remote.any.sa_family, SOCK_STREAM,
				 IPPROTO_TCP, &tcp->sock);
	if (error) {
		kfree(tcp);
		return error;
	}
	rail->connection = tcp;
	reclassify(tcp->sock->sk);
	tcp->sock->sk->sk_allocation = GFP_NOFS;
	wnet_avoid_task_frag(tcp->sock->sk);
	tcp_sock_set_nodelay(tcp->sock->sk);
	/* Closing resets, and drops the queue that refers to the callers' pages. */
	sock_no_linger(tcp->sock->sk);
	take_callbacks(tcp, rail);
	error = kernel_connect(tcp->sock, (void *)&remote, length, O_NONBLOCK);
	return error == -EINPROGRESS ? 0 : error;
}

static void wnet_tcp_close(struct wnet_rail *rail)
{
	struct tcp_connection *tcp = rail->connection;
	struct sock *sk = tcp->sock->sk;

	write_lock_bh(&sk->sk_callback_lock);
	sk->sk_user_data = NULL;
	sk->sk_state_change = tcp->state_change;
	sk->sk_data_ready = tcp->data_ready;
	sk->sk_write_space = tcp->write_space;
	sk->sk_error_report = tcp->error_report;
	write_unlock_bh(&sk->sk_callback_lock);
	sock_release(tcp->sock);
	kfree(tcp);
}

/* Returns the bytes that it read, or an error. Sets @drained if it wanted more. */
static int receive(struct wnet_rail *rail, bool *drained)
{
	struct tcp_connection *tcp = rail->connection;
	bool is_direct = iov_iter_count(&rail->input.to) >= READ_AHEAD;
	struct kvec ahead = { tcp->ahead, READ_AHEAD };
	struct msghdr message = { .msg_iter = rail->input.to };
	int size, error;

	if (!is_direct)
		iov_iter_kvec(&message.msg_iter, ITER_DEST, &ahead, 1, READ_AHEAD);
	size = sock_recvmsg(tcp->sock, &message, MSG_DONTWAIT);
	*drained = size == -EAGAIN;
	if (*drained)
		return 0;
	if (size <= 0)
		return wnet_input_ended(rail, size ?: -ECONNRESET);
	/* More data wakes the work again, but the end of the stream may have done so already. */
	*drained = skb_queue_empty_lockless(&tcp->sock->sk->sk_receive_queue) &&
		   READ_ONCE(tcp->sock->sk->sk_state) == TCP_ESTABLISHED;
	if (is_direct) {
		rail->input.to = message.msg_iter;
		error = wnet_input_received(rail, size);
	} else {
		error = wnet_input_feed(rail, tcp->ahead, size);
	}
	return error ?: size;
}

static int wnet_tcp_poll(struct wnet_rail *rail)
{
	struct tcp_connection *tcp = rail->connection;
	int budget = BYTES_PER_TURN;
	bool drained = false;

	if (rail->state == WNET_RAIL_CONNECTING) {
		int state = READ_ONCE(tcp->sock->sk->sk_state);

		if (state == TCP_SYN_SENT || state == TCP_SYN_RECV)
			return 0;
		if (state == TCP_CLOSE)
			return sock_error(tcp->sock->sk) ?: -ECONNRESET;
		wnet_rail_established(rail);
	}
	while (!drained) {
		int size = receive(rail, &drained);

		if (size < 0)
			return size;
		budget -= size + READ_AHEAD;
		if (budget <= 0 && !drained) {
			wnet_rail_wake(rail);
			break;
		}
		cond_resched();
	}
	return 0;
}

/* Slab memory, for one, has no page count to hold it by. */
static bool can_splice(const struct iov_iter *pages)
{
	size_t left = iov_iter_count(pages) + pages->iov_offset;

	for (const struct bio_vec *vec = pages->bvec; left; vec++) {
		size_t size = min_t(size_t, left, vec->bv_len);

		for (size_t at = vec->bv_offset & PAGE_MASK; at < vec->bv_offset + size;
		     at += PAGE_SIZE)
			if (!sendpage_ok(pfn_to_page(page_to_pfn(vec->bv_page) + at / PAGE_SIZE)))
				return false;
		left -= size;
	}
	return true;
}

static int send_bulk(struct socket *sock, struct iov_iter *pages)
{
	struct msghdr message = { .msg_iter = *pages, .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	int sent;

	if (can_splice(pages))
		return wnet_splice_pages(sock, pages);
	sent = sock_sendmsg(sock, &message);
	if (sent > 0)
		iov_iter_advance(pages, sent);
	return sent;
}

static int send_frames(struct socket *sock, struct wnet_output *output)
{
	struct kvec frames = { output->frames + output->sent, output->size - output->sent };
	struct msghdr message = {
		.msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL | (output->lender ? MSG_MORE : 0),
	};
	int sent = kernel_sendmsg(sock, &message, &frames, 1, frames.iov_len);

	if (sent > 0)
		output->sent += sent;
	return sent;
}

static int wnet_tcp_send(struct wnet_rail *rail)
{
	struct tcp_connection *tcp = rail->connection;
	struct wnet_output *output = &rail->output;
	int budget = BYTES_PER_TURN, result;

	while ((result = wnet_output_refill(rail)) > 0) {
		/* Lets go of the mutex now and then, which the receiver may be waiting for. */
		if (budget <= 0) {
			wnet_rail_wake_sender(rail);
			return 0;
		}
		result = output->sent < output->size ? send_frames(tcp->sock, output) :
						       send_bulk(tcp->sock, &output->bulk);
		if (result <= 0)
			return result == -EAGAIN ? 0 : result ?: -EPIPE;
		budget -= result;
	}
	return result;
}

const struct wnet_driver wnet_tcp_driver = {
	.connect = wnet_tcp_connect,
	.poll = wnet_tcp_poll,
	.send = wnet_tcp_send,
	.close = wnet_tcp_close,
};
