// SPDX-License-Identifier: GPL-2.0-or-later
/* What connections on one RDMA device share: registered buffers and a receive queue. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rdma.h"

#define SLAB_SLOTS 64
#define MAX_SLOTS 16383 /* devices add one, and round up to a power of two */
#define SPARE_BUFFERS 4 /* of the largest size stay registered, however idle the group is */
#define ENOUGH_MEMLOCK (256UL << 20)
#define POLL_BATCH 16

struct rdma_slab {
	LIST_ENTRY(rdma_slab) link;
	struct wnet_buffer *buffer;
	struct wnet_rdma_slot slots[SLAB_SLOTS];
};

static rlim_t raise_memlock_limit(void)
{
	struct rlimit limit = { 0 };

	if (!getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur < limit.rlim_max) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_MEMLOCK, &limit);
	}
	return limit.rlim_cur;
}

int wnet_rdma_error(void)
{
	int error = errno ? errno : EIO;

	if ((error == ENOMEM || error == EPERM) && raise_memlock_limit() != RLIM_INFINITY)
		return -WNET_EMEMLOCK;
	return -error;
}

int wnet_rdma_watch(struct wnet_node *node, struct wnet_watch *watch, int fd,
		    void (*ready)(struct wnet_watch *watch, uint32_t events))
{
	*watch = (struct wnet_watch){ fd, ready };
	if (fd < 0 || fcntl(fd, F_SETFL, O_NONBLOCK))
		return -errno;
	return wnet_node_watch(node, EPOLL_CTL_ADD, watch, EPOLLIN);
}

static int query_limits(struct ibv_context *verbs, struct ibv_device_attr *limits)
{
	if (ibv_query_device(verbs, limits))
		return -ENODEV;
	if (!limits->max_srq || limits->max_srq_wr < SLAB_SLOTS ||
	    limits->max_qp_wr < WNET_RDMA_SEND_DEPTH || limits->max_cqe < WNET_RDMA_SEND_DEPTH ||
	    !limits->max_qp_rd_atom || !limits->max_qp_init_rd_atom)
		return -WNET_EUNFIT;
	return 0;
}

static int try_to_lock(struct ibv_pd *pd, size_t size)
{
	void *memory = malloc(size);
	struct ibv_mr *mr;
	int error;

	if (!memory)
		return -ENOMEM;
	mr = ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE);
	error = mr ? -ibv_dereg_mr(mr) : wnet_rdma_error();
	free(memory);
	return error;
}

int wnet_rdma_check_device(struct ibv_context *verbs)
{
	rlim_t limit = raise_memlock_limit();
	struct ibv_device_attr limits;
	int error = query_limits(verbs, &limits);
	struct ibv_pd *pd;

	if (error || limit >= ENOUGH_MEMLOCK)
		return error;
	/* A privileged process is not bound by its limit, so only an attempt can tell. */
	pd = ibv_alloc_pd(verbs);
	if (!pd)
		return wnet_rdma_error();
	error = try_to_lock(pd, limit + 1);
	ibv_dealloc_pd(pd);
	return error;
}

static bool enrol(struct wnet_buffer *buffer)
{
	struct wnet_rdma_group *group = wnet_container(buffer->pool, struct wnet_rdma_group, pool);
	unsigned int access = IBV_ACCESS_LOCAL_WRITE;

	/* On iWARP the answer to a READ is a remote write. */
	if (group->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		access |= IBV_ACCESS_REMOTE_WRITE;
	buffer->registration = ibv_reg_mr(group->pd, buffer->data, buffer->size, access);
	return buffer->registration;
}

static void withdraw(struct wnet_buffer *buffer)
{
	ibv_dereg_mr(buffer->registration);
}

void wnet_rdma_repost(struct wnet_rdma_group *group, struct wnet_rdma_slot *slot)
{
	struct ibv_sge piece = { (uintptr_t)slot->segment, WNET_SEGMENT_SIZE, slot->lkey };
	struct ibv_recv_wr wr = { .wr_id = (uintptr_t)slot, .sg_list = &piece, .num_sge = 1 }, *bad;

	if (ibv_post_srq_recv(group->srq, &wr, &bad))
		group->nr_slots--;
}

static int add_slab(struct wnet_rdma_group *group)
{
	struct rdma_slab *slab;

	if (group->nr_slots + SLAB_SLOTS > group->max_slots)
		return -EUSERS;
	slab = calloc(1, sizeof(*slab));
	if (!slab)
		return -ENOMEM;
	slab->buffer = wnet_pool_get(&group->pool, SLAB_SLOTS * WNET_SEGMENT_SIZE);
	if (!slab->buffer) {
		int error = wnet_rdma_error();

		free(slab);
		return error;
	}
	LIST_INSERT_HEAD(&group->slabs, slab, link);
	group->nr_slabs++;
	group->nr_slots += SLAB_SLOTS;
	for (int i = 0; i < SLAB_SLOTS; i++) {
		slab->slots[i].segment = (struct wnet_segment *)slab->buffer->data + i;
		slab->slots[i].lkey = ((struct ibv_mr *)slab->buffer->registration)->lkey;
		wnet_rdma_repost(group, &slab->slots[i]);
	}
	return 0;
}

static int reserve(struct wnet_rdma_conn *rdma, unsigned int count)
{
	struct wnet_rdma_group *group = rdma->group;
	unsigned int total = group->nr_reserved - rdma->reserved + count;

	if (total > group->nr_slots) {
		int error = add_slab(group);

		if (error || total > group->nr_slots)
			return error ? error : -EIO;
	}
	group->nr_reserved = total;
	rdma->reserved = count;
	return 0;
}

/* One half of the queue is for the narrow window of every connection, the other for the busy. */
static bool has_room(const struct wnet_rdma_group *group)
{
	return (group->nr_conns + 1) * WNET_MIN_SEGMENTS <= group->max_slots / 2;
}

bool wnet_rdma_reserve_wide(struct wnet_rdma_conn *rdma)
{
	const struct wnet_rdma_group *group = rdma->group;

	return group->nr_reserved - rdma->reserved + WNET_RDMA_WIDE_WINDOW <=
		       group->max_slots / 2 + group->nr_conns * WNET_MIN_SEGMENTS &&
	       !reserve(rdma, WNET_RDMA_WIDE_WINDOW);
}

void wnet_rdma_unreserve(struct wnet_rdma_conn *rdma, unsigned int count)
{
	if (count >= rdma->reserved)
		return;
	rdma->group->nr_reserved -= rdma->reserved - count;
	rdma->reserved = count;
}

/* The group is freed once it is unused. */
static void bury(struct wnet_rdma_group *group)
{
	struct wnet_rdma_conn *rdma;

	if (group->is_dead)
		return;
	group->is_dead = true;
	wnet_node_watch(group->node, EPOLL_CTL_DEL, &group->completions, 0);
	wnet_node_watch(group->node, EPOLL_CTL_DEL, &group->alerts, 0);
	LIST_FOREACH(rdma, &group->node->rdma->conns, link)
		if (rdma->group == group)
			wnet_conn_fail(&rdma->conn, -ENODEV, "its RDMA device has gone");
}

void wnet_rdma_device_gone(struct wnet_rdma *driver, const struct ibv_context *verbs)
{
	struct wnet_rdma_group *group;

	LIST_FOREACH(group, &driver->groups, link)
		if (group->verbs == verbs)
			bury(group);
}

static void route_segment(struct wnet_rdma_group *group, const struct ibv_wc *wc)
{
	struct wnet_rdma_conn *rdma;

	LIST_FOREACH(rdma, &group->by_queue[wc->qp_num % WNET_RDMA_BUCKETS], bucket) {
		if (rdma->id->qp->qp_num == wc->qp_num) {
			wnet_rdma_received(rdma, wc);
			return;
		}
	}
	wnet_rdma_repost(group, (struct wnet_rdma_slot *)(uintptr_t)wc->wr_id);
}

void wnet_rdma_receive(struct wnet_rdma_group *group)
{
	struct ibv_wc completions[POLL_BATCH];
	int count = POLL_BATCH;

	/* No more can have been waiting, and what came later makes an event of its own. */
	for (int left = group->nr_slots; left > 0 && count == POLL_BATCH; left -= count) {
		count = ibv_poll_cq(group->receives, POLL_BATCH, completions);
		for (int i = 0; i < count; i++)
			route_segment(group, &completions[i]);
	}
	if (count < 0)
		bury(group);
}

static void completions_ready(struct wnet_watch *watch, uint32_t events)
{
	struct wnet_rdma_group *group = wnet_container(watch, struct wnet_rdma_group, completions);
	struct ibv_cq *cq;
	void *rdma;

	if (events & (EPOLLERR | EPOLLHUP))
		bury(group);
	if (group->is_dead || ibv_get_cq_event(group->channel, &cq, &rdma))
		return;
	ibv_ack_cq_events(cq, 1);
	if (rdma)
		wnet_rdma_sends_ready(rdma);
	else if (ibv_req_notify_cq(cq, 0))
		bury(group);
	else
		wnet_rdma_receive(group);
}

static void alerts_ready(struct wnet_watch *watch, uint32_t events)
{
	struct wnet_rdma_group *group = wnet_container(watch, struct wnet_rdma_group, alerts);
	bool is_fatal = events & (EPOLLERR | EPOLLHUP);
	struct ibv_async_event event;

	if (!ibv_get_async_event(group->verbs, &event)) {
		/* A queue pair outlives the events that are not yet acknowledged. */
		if (event.event_type == IBV_EVENT_QP_LAST_WQE_REACHED) {
			struct wnet_rdma_conn *rdma = event.element.qp->qp_context;

			rdma->last_receive_seen = true;
		}
		is_fatal |= event.event_type == IBV_EVENT_DEVICE_FATAL ||
			    event.event_type == IBV_EVENT_SRQ_ERR ||
			    event.event_type == IBV_EVENT_CQ_ERR;
		ibv_ack_async_event(&event);
	}
	if (is_fatal)
		wnet_rdma_device_gone(group->node->rdma, group->verbs);
}

static bool keep_spares(struct wnet_rdma_group *group)
{
	struct wnet_buffer *spares[SPARE_BUFFERS];
	int count = 0;

	while (count < SPARE_BUFFERS &&
	       (spares[count] = wnet_pool_get(&group->pool, WNET_MAX_BULK)))
		count++;
	for (int i = count; i--;)
		wnet_pool_put(spares[i]);
	return count == SPARE_BUFFERS;
}

/* A list holds every device in it, so it is renewed whenever one has gone. */
static bool hold_device(struct wnet_rdma_group *group)
{
	struct ibv_context **list = rdma_get_devices(NULL), **unwanted = list;

	for (struct ibv_context **verbs = list; list && *verbs; verbs++) {
		if (*verbs == group->verbs) {
			unwanted = group->held;
			group->held = list;
			break;
		}
	}
	if (unwanted)
		rdma_free_devices(unwanted);
	return group->held;
}

static struct ibv_cq *new_cq(struct wnet_rdma_group *group, int depth, struct wnet_rdma_conn *rdma)
{
	static atomic_uint next_vector;

	return ibv_create_cq(group->verbs, depth, rdma, group->channel,
			     next_vector++ % MAX(group->verbs->num_comp_vectors, 1));
}

static int set_up(struct wnet_rdma_group *group)
{
	struct ibv_srq_init_attr srq = { .attr.max_sge = 1 };
	int error = hold_device(group) ? query_limits(group->verbs, &group->limits) : -ENODEV;

	if (error)
		return error;
	raise_memlock_limit();
	group->max_slots = MIN(MIN(group->limits.max_srq_wr, group->limits.max_cqe), MAX_SLOTS);
	group->max_slots -= group->max_slots % SLAB_SLOTS;
	srq.attr.max_wr = group->max_slots;
	group->pd = ibv_alloc_pd(group->verbs);
	if (group->pd)
		group->srq = ibv_create_srq(group->pd, &srq);
	if (group->srq)
		group->channel = ibv_create_comp_channel(group->verbs);
	if (group->channel)
		group->receives = new_cq(group, group->max_slots, NULL);
	if (!group->receives || ibv_req_notify_cq(group->receives, 0) || !keep_spares(group))
		return wnet_rdma_error();
	error = wnet_rdma_watch(group->node, &group->completions, group->channel->fd,
				completions_ready);
	if (error)
		return error;
	/* A copy, since epoll takes a descriptor once and a device may have several groups. */
	return wnet_rdma_watch(group->node, &group->alerts,
			       fcntl(group->verbs->async_fd, F_DUPFD_CLOEXEC, 0), alerts_ready);
}

static void free_group(struct wnet_rdma_group *group)
{
	struct rdma_slab *slab, *next;

	bury(group);
	if (group->srq)
		ibv_destroy_srq(group->srq);
	if (group->receives)
		ibv_destroy_cq(group->receives);
	for (slab = LIST_FIRST(&group->slabs); slab; slab = next) {
		next = LIST_NEXT(slab, link);
		wnet_pool_put(slab->buffer);
		free(slab);
	}
	wnet_pool_destroy(&group->pool);
	if (group->channel)
		ibv_destroy_comp_channel(group->channel);
	if (group->pd)
		ibv_dealloc_pd(group->pd);
	if (group->alerts.fd >= 0)
		close(group->alerts.fd);
	if (group->held)
		rdma_free_devices(group->held);
	LIST_REMOVE(group, link);
	free(group);
}

static int find_group(struct wnet_rdma *driver, struct ibv_context *verbs,
		      struct wnet_rdma_group **result)
{
	struct wnet_rdma_group *group;
	int error;

	LIST_FOREACH(*result, &driver->groups, link)
		if ((*result)->verbs == verbs && !(*result)->is_dead && has_room(*result))
			return 0;
	group = calloc(1, sizeof(*group));
	if (!group)
		return -ENOMEM;
	group->node = driver->node;
	group->verbs = verbs;
	group->completions.fd = -1;
	group->alerts.fd = -1;
	wnet_pool_init(&group->pool);
	group->pool.enrol = enrol;
	group->pool.withdraw = withdraw;
	LIST_INSERT_HEAD(&driver->groups, group, link);
	error = set_up(group);
	if (error)
		free_group(group);
	else
		*result = group;
	return error;
}

int wnet_rdma_join(struct wnet_rdma_conn *rdma)
{
	struct ibv_qp_init_attr attributes = {
		.qp_context = rdma,
		.cap = { .max_send_wr = WNET_RDMA_SEND_DEPTH, .max_send_sge = 1 },
		.qp_type = IBV_QPT_RC,
	};
	int error = find_group(rdma->conn.node->rdma, rdma->id->verbs, &rdma->group);
	struct wnet_rdma_group *group = rdma->group;

	if (error)
		return error;
	group->nr_conns++;
	rdma->conn.pool = &group->pool;
	error = reserve(rdma, WNET_MIN_SEGMENTS);
	if (error)
		return error;
	rdma->sends = new_cq(group, WNET_RDMA_SEND_DEPTH, rdma);
	attributes.send_cq = rdma->sends;
	attributes.recv_cq = group->receives;
	attributes.srq = group->srq;
	if (!rdma->sends || rdma_create_qp(rdma->id, group->pd, &attributes))
		return wnet_rdma_error();
	LIST_INSERT_HEAD(&group->by_queue[rdma->id->qp->qp_num % WNET_RDMA_BUCKETS], rdma, bucket);
	return 0;
}

void wnet_rdma_leave(struct wnet_rdma_conn *rdma)
{
	if (!rdma->group)
		return;
	if (rdma->id->qp) {
		LIST_REMOVE(rdma, bucket);
		rdma_destroy_qp(rdma->id);
	}
	if (rdma->sends)
		ibv_destroy_cq(rdma->sends);
	wnet_rdma_unreserve(rdma, 0);
	rdma->group->nr_conns--;
}

/* Not in the tick of its death, when the thread may still have an event for its watches. */
static bool may_be_freed(struct wnet_rdma_group *group)
{
	return group->is_dead && group->dead_ticks++ && !group->nr_conns &&
	       group->pool.nr_lent == group->nr_slabs;
}

void wnet_rdma_groups_tick(struct wnet_rdma *driver)
{
	struct wnet_rdma_group *group, *next;
	bool one_has_gone = false;

	for (group = LIST_FIRST(&driver->groups); group; group = next) {
		next = LIST_NEXT(group, link);
		if (!group->is_dead)
			keep_spares(group);
		wnet_pool_tick(&group->pool);
		if (may_be_freed(group)) {
			free_group(group);
			one_has_gone = true;
		}
	}
	LIST_FOREACH(group, &driver->groups, link)
		if (one_has_gone && !group->is_dead)
			hold_device(group);
}

void wnet_rdma_groups_free(struct wnet_rdma *driver)
{
	struct wnet_rdma_group *group, *next;

	for (group = LIST_FIRST(&driver->groups); group; group = next) {
		next = LIST_NEXT(group, link);
		free_group(group);
	}
}
