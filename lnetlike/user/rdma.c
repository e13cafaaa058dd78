// SPDX-License-Identifier: GPL-2.0-or-later
/* The RDMA driver: listening, connecting and taking connections down. */
#include <stdlib.h>
#include <sys/param.h>

#include "addr.h"
#include "peer.h"
#include "rdma.h"

#define RESOLVE_MS 5000
#define RETRIES 7
#define BACKLOG 1024
#define DRAIN_TICKS 2 /* for devices that do not announce a queue pair's last receive */

struct rdma_listener {
	LIST_ENTRY(rdma_listener) link;
	struct wnet_addr addr;
	struct rdma_cm_id *id; /* NULL while its device is away */
};

static void export_addr(const struct wnet_addr *addr, union wnet_sockaddr *to)
{
	struct wnet_addr shifted = *addr;

	if (addr->port)
		shifted.port = cpu_to_le16(wnet_rdma_port(le16_to_cpu(addr->port)));
	wnet_addr_export(&shifted, to);
}

static struct wnet_rdma_conn *new_conn(struct wnet_node *node, struct rdma_cm_id *id)
{
	struct wnet_rdma_conn *rdma = calloc(1, sizeof(*rdma));

	if (!rdma)
		return NULL;
	wnet_conn_init(&rdma->conn, node, &wnet_rdma_driver);
	wnet_rdma_io_init(rdma);
	rdma->id = id;
	id->context = rdma;
	rdma->conn.refs++;
	LIST_INSERT_HEAD(&node->rdma->conns, rdma, link);
	return rdma;
}

/* Only servers read, but iWARP devices disagree on which of the two depths is whose. */
static struct rdma_conn_param parameters_of(const struct wnet_rdma_conn *rdma, int max_reads)
{
	const struct ibv_device_attr *limits = &rdma->group->limits;
	int depth = MIN(max_reads, MIN(limits->max_qp_rd_atom, limits->max_qp_init_rd_atom));

	return (struct rdma_conn_param){
		.responder_resources = depth,
		.initiator_depth = depth,
		.flow_control = 1,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
}

static int dial(struct wnet_rdma_conn *rdma)
{
	struct rdma_conn_param parameters;
	int error = wnet_rdma_join(rdma);

	if (error)
		return error;
	parameters = parameters_of(rdma, WNET_RDMA_MAX_READS);
	return rdma_connect(rdma->id, &parameters) ? -errno : 0;
}

static void answer(struct wnet_node *node, const struct rdma_listener *listener,
		   const struct rdma_cm_event *event)
{
	int depth = MIN(event->param.conn.initiator_depth, event->param.conn.responder_resources);
	struct wnet_rdma_conn *rdma = new_conn(node, event->id);
	struct rdma_conn_param parameters;
	int error;

	if (!rdma) {
		rdma_destroy_id(event->id);
		return;
	}
	wnet_addr_import(&rdma->conn.remote, rdma_get_peer_addr(rdma->id), WNET_RDMA);
	wnet_addr_import(&rdma->conn.local, rdma_get_local_addr(rdma->id), WNET_RDMA);
	rdma->conn.local.port = listener->addr.port;
	wnet_server_accepted(&rdma->conn);
	error = depth ? wnet_rdma_join(rdma) : -EPROTO;
	if (!error) {
		parameters = parameters_of(rdma, MIN(depth, WNET_RDMA_MAX_READS));
		error = rdma_accept(rdma->id, &parameters) ? -errno : 0;
	}
	if (error) {
		rdma_reject(rdma->id, NULL, 0);
		wnet_conn_fail(&rdma->conn, error, wnet_strerror(error));
	}
}

/* Returns the error that ends the connection, if the event does. */
static int follow(struct wnet_rdma_conn *rdma, const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return rdma_resolve_route(rdma->id, RESOLVE_MS) ? -errno : 0;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return dial(rdma);
	case RDMA_CM_EVENT_ESTABLISHED:
		if (rdma->conn.rail)
			wnet_conn_established(&rdma->conn);
		return 0;
	case RDMA_CM_EVENT_REJECTED:
		return -ECONNREFUSED;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	default:
		return event->status < 0 ? event->status : -ECONNRESET;
	}
}

static void log_listener(struct wnet_node *node, const struct rdma_listener *listener,
			 const char *news)
{
	char text[WNET_ADDR_TEXT_SIZE];

	wnet_addr_format(&listener->addr, text);
	wnet_node_log(node, "%s: %s", text, news);
}

static void listener_event(struct wnet_rdma *driver, const struct rdma_cm_event *event)
{
	bool is_request = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
	struct rdma_listener *listener;

	LIST_FOREACH(listener, &driver->listeners, link)
		if (listener->id == (is_request ? event->listen_id : event->id))
			break;
	if (listener && is_request) {
		answer(driver->node, listener, event);
	} else if (listener) {
		rdma_destroy_id(listener->id);
		listener->id = NULL;
		log_listener(driver->node, listener, "its RDMA device has gone");
	}
}

static void events_ready(struct wnet_watch *watch, uint32_t events)
{
	struct wnet_rdma *driver = wnet_container(watch, struct wnet_rdma, watch);
	struct rdma_cm_event *fetched, event;
	struct wnet_rdma_conn *rdma;

	(void)events;
	if (rdma_get_cm_event(driver->channel, &fetched))
		return;
	/* An id cannot be destroyed while one of its events is not acknowledged. */
	event = *fetched;
	rdma_ack_cm_event(fetched);

	if (event.event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		wnet_rdma_device_gone(driver, event.id->verbs);
	rdma = event.id->context;
	if (!rdma) {
		listener_event(driver, &event);
	} else if (!rdma->conn.error) {
		int error = follow(rdma, &event);

		if (error)
			wnet_conn_fail(&rdma->conn, error, NULL);
	}
}

static int start_driver(struct wnet_node *node)
{
	struct wnet_rdma *driver;
	int error = -ENODEV;

	if (node->rdma)
		return 0;
	driver = calloc(1, sizeof(*driver));
	if (!driver)
		return -ENOMEM;
	driver->node = node;
	driver->channel = rdma_create_event_channel();
	if (driver->channel)
		error = wnet_rdma_watch(node, &driver->watch, driver->channel->fd, events_ready);
	if (!error) {
		node->rdma = driver;
		return 0;
	}
	if (driver->channel)
		rdma_destroy_event_channel(driver->channel);
	free(driver);
	return error;
}

static int new_id(struct wnet_node *node, struct rdma_cm_id **id)
{
	int error = start_driver(node);

	if (!error && rdma_create_id(node->rdma->channel, id, NULL, RDMA_PS_TCP))
		error = -errno;
	return error;
}

static int wnet_rdma_connect(struct wnet_node *node, const struct wnet_addr *addr,
			     struct wnet_conn **conn)
{
	struct wnet_rdma_conn *rdma = NULL;
	union wnet_sockaddr remote;
	struct rdma_cm_id *id;
	int error = new_id(node, &id);

	if (error)
		return error;
	export_addr(addr, &remote);
	error = rdma_resolve_addr(id, NULL, &remote.any, RESOLVE_MS) ? -errno : 0;
	if (!error)
		rdma = new_conn(node, id);
	if (!rdma) {
		rdma_destroy_id(id);
		return error ? error : -ENOMEM;
	}
	*conn = &rdma->conn;
	return 0;
}

/* Now, so that a limit that is too low is told at the start. One usable device is enough. */
static int check_devices(const struct rdma_cm_id *id)
{
	struct ibv_context **all;
	int error = -ENODEV;

	if (id->verbs)
		return wnet_rdma_check_device(id->verbs);
	all = rdma_get_devices(NULL);
	if (!all)
		return error;
	for (struct ibv_context **verbs = all; error && *verbs; verbs++)
		error = wnet_rdma_check_device(*verbs);
	rdma_free_devices(all);
	return error;
}

static int open_listener(struct wnet_node *node, struct rdma_listener *listener)
{
	union wnet_sockaddr local;
	struct rdma_cm_id *id;
	int error = new_id(node, &id), one_family = 1;

	if (error)
		return error;
	export_addr(&listener->addr, &local);
	if (rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family,
			    sizeof(one_family)) ||
	    rdma_bind_addr(id, &local.any))
		error = -errno;
	if (!error)
		error = check_devices(id);
	if (!error && rdma_listen(id, BACKLOG))
		error = -errno;
	if (error)
		rdma_destroy_id(id);
	else
		listener->id = id;
	return error;
}

static int add_listener(struct wnet_node *node, struct wnet_addr *addr)
{
	struct rdma_listener *listener = calloc(1, sizeof(*listener));
	int error;

	if (!listener)
		return -ENOMEM;
	listener->addr = *addr;
	error = open_listener(node, listener);
	if (error) {
		free(listener);
		return error;
	}
	if (!addr->port)
		addr->port =
			cpu_to_le16(ntohs(rdma_get_src_port(listener->id)) - WNET_RDMA_PORT_SHIFT);
	listener->addr.port = addr->port;
	LIST_INSERT_HEAD(&node->rdma->listeners, listener, link);
	return 0;
}

static int wnet_rdma_listen(struct wnet_node *node, struct wnet_addr *addr)
{
	struct wnet_addr any_ipv4 = {
		.ip = { [10] = 0xff, [11] = 0xff },
		.port = addr->port,
		.net = WNET_RDMA,
	};
	int error;

	if (!wnet_addr_is_any(addr))
		return add_listener(node, addr);
	error = add_listener(node, &any_ipv4);
	if (error)
		return error;
	addr->port = any_ipv4.port;
	error = add_listener(node, addr);
	return error == -EAFNOSUPPORT ? 0 : error;
}

static void free_conn(struct wnet_rdma_conn *rdma)
{
	wnet_rdma_leave(rdma);
	rdma_destroy_id(rdma->id);
	wnet_rdma_io_free(rdma);
	LIST_REMOVE(rdma, link);
	wnet_conn_put(&rdma->conn);
}

static void wnet_rdma_stop_listening(struct wnet_node *node)
{
	struct rdma_listener *listener, *next;

	if (!node->rdma)
		return;
	for (listener = LIST_FIRST(&node->rdma->listeners); listener; listener = next) {
		next = LIST_NEXT(listener, link);
		if (listener->id)
			rdma_destroy_id(listener->id);
		free(listener);
	}
	LIST_INIT(&node->rdma->listeners);
}

/*
 * A queue pair in error moves no more data, but may still hold buffers of the
 * shared queue, which would be lost with it. So it drains for a while.
 */
static void wnet_rdma_close(struct wnet_conn *conn)
{
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_ERR };
	struct wnet_rdma_conn *rdma = wnet_rdma_of(conn);

	if (rdma->id->qp) {
		rdma_disconnect(rdma->id);
		ibv_modify_qp(rdma->id->qp, &attributes, IBV_QP_STATE);
	}
	rdma->is_draining = true;
	if (!rdma->id->qp || conn->node->stopping)
		free_conn(rdma);
}

static bool has_drained(struct wnet_rdma_conn *rdma)
{
	return ++rdma->drain_ticks > DRAIN_TICKS || rdma->conn.node->stopping ||
	       (rdma->last_receive_seen && rdma->nr_free_works == WNET_RDMA_WORKS);
}

static void wnet_rdma_tick(struct wnet_node *node)
{
	struct wnet_rdma_conn *rdma, *next;
	struct rdma_listener *listener;

	if (!node->rdma)
		return;
	/* Only this thread changes the list, so it survives the callbacks. */
	for (rdma = LIST_FIRST(&node->rdma->conns); rdma; rdma = next) {
		next = LIST_NEXT(rdma, link);
		if (rdma->id->qp)
			wnet_rdma_io_tick(rdma);
		if (rdma->is_draining && has_drained(rdma)) {
			wnet_rdma_receive(rdma->group);
			free_conn(rdma);
		}
	}
	wnet_rdma_groups_tick(node->rdma);
	LIST_FOREACH(listener, &node->rdma->listeners, link)
		if (!listener->id && !open_listener(node, listener))
			log_listener(node, listener, "listening again");
}

static void wnet_rdma_destroy(struct wnet_node *node)
{
	if (!node->rdma)
		return;
	wnet_rdma_groups_free(node->rdma);
	rdma_destroy_event_channel(node->rdma->channel);
	free(node->rdma);
}

const struct wnet_driver wnet_rdma_driver = {
	.listen = wnet_rdma_listen,
	.connect = wnet_rdma_connect,
	.flush = wnet_rdma_flush,
	.close = wnet_rdma_close,
	.tick = wnet_rdma_tick,
	.stop_listening = wnet_rdma_stop_listening,
	.destroy = wnet_rdma_destroy,
	.expose = wnet_rdma_expose,
	.conceal = wnet_rdma_conceal,
	.fetch = wnet_rdma_fetch,
};
