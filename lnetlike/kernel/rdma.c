// SPDX-License-Identifier: GPL-2.0-or-later
/* The RDMA driver: a reliable connection that carries the frames in segments. */
#include <linux/slab.h>

#include "addr.h"
#include "input.h"
#include "output.h"
#include "rdma.h"

#define RESOLVE_MS 5000
#define MAX_READS 16 /* of the server's at a time */
#define RETRIES 7
/*
 * A registration makes no completion, so it keeps its place until the send after it has
 * completed, and by then its region may be in use again. One more invalidates, and one drains.
 */
#define SEND_DEPTH (WNET_RDMA_RING + 2 * WNET_RDMA_MAX_REGIONS + 2)
#define RECEIVE_DEPTH (WNET_RDMA_RING + 1)

static_assert(WNET_RDMA_RING >= WNET_MIN_SEGMENTS && WNET_RDMA_RING <= WNET_MAX_SEGMENTS);

void wnet_rdma_fail(struct wnet_rdma *rdma, int error)
{
	cmpxchg(&rdma->error, 0, error);
	wnet_rail_wake(rdma->rail);
}

bool wnet_rdma_succeeded(struct ib_cq *cq, const struct ib_wc *wc)
{
	struct wnet_rdma *rdma = cq->cq_context;

	if (wc->status == IB_WC_SUCCESS)
		return true;
	/* A failure to connect flushes the receives just before the event that names its cause. */
	if (wc->status == IB_WC_WR_FLUSH_ERR && !test_bit(RDMA_CM_EVENT_ESTABLISHED, &rdma->events))
		return false;
	if (wc->status != IB_WC_WR_FLUSH_ERR)
		pr_warn_ratelimited("RDMA device %s: %s\n", cq->device->name,
				    ib_wc_status_msg(wc->status));
	wnet_rdma_fail(rdma, wc->status == IB_WC_RETRY_EXC_ERR ? -ETIMEDOUT : -ECONNRESET);
	return false;
}

static int on_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct wnet_rdma *rdma = id->context;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_ESTABLISHED:
		set_bit(event->event, &rdma->events);
		wnet_rail_wake(rdma->rail);
		break;
	case RDMA_CM_EVENT_REJECTED:
		wnet_rdma_fail(rdma, -ECONNREFUSED);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		/* The removal waits for the id, which is the last thing that closing destroys. */
		wnet_rdma_fail(rdma, -ENODEV);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		wnet_rdma_fail(rdma, event->status < 0 ? event->status : -EHOSTUNREACH);
		break;
	default:
		wnet_rdma_fail(rdma, -ECONNRESET);
	}
	return 0;
}

static void on_queue_event(struct ib_event *event, void *rdma)
{
	if (event->event == IB_EVENT_QP_FATAL || event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR)
		wnet_rdma_fail(rdma, -ECONNRESET);
}

/* Needs the lock. */
static bool can_send(const struct wnet_rdma *rdma)
{
	return rdma->sends.posted - rdma->sends.completed < WNET_RDMA_RING &&
	       wnet_flow_may_send(&rdma->flow);
}

static void on_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct wnet_rdma *rdma = cq->cq_context;

	if (!wnet_rdma_succeeded(cq, wc))
		return;
	spin_lock(&rdma->lock);
	rdma->sends.completed++;
	if (rdma->sender_waits && can_send(rdma))
		wnet_rail_wake_sender(rdma->rail);
	spin_unlock(&rdma->lock);
}

static void on_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct wnet_rdma_slot *slot = container_of(wc->wr_cqe, struct wnet_rdma_slot, cqe);
	struct wnet_rdma *rdma = cq->cq_context;

	if (!wnet_rdma_succeeded(cq, wc))
		return;
	/* A WRITE with immediate data also takes a buffer, and puts no segment in it. */
	slot->size = wc->opcode == IB_WC_RECV ? wc->byte_len : 0;
	slot->invalidates = wc->wc_flags & IB_WC_WITH_INVALIDATE;
	slot->rkey = wc->ex.invalidate_rkey;
	spin_lock(&rdma->lock);
	rdma->receives.completed++;
	spin_unlock(&rdma->lock);
	wnet_rail_wake(rdma->rail);
}

static struct wnet_rdma_slot *next_slot(struct wnet_rdma_ring *ring)
{
	return &ring->slots[ring->posted % WNET_RDMA_RING];
}

static int post_receive(struct wnet_rdma *rdma)
{
	struct wnet_rdma_slot *slot = next_slot(&rdma->receives);
	struct ib_sge piece = { slot->dma, WNET_SEGMENT_SIZE, rdma->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .wr_cqe = &slot->cqe, .sg_list = &piece, .num_sge = 1 };

	ib_dma_sync_single_for_device(rdma->pd->device, slot->dma, WNET_SEGMENT_SIZE,
				      DMA_FROM_DEVICE);
	rdma->receives.posted++;
	return ib_post_recv(rdma->id->qp, &wr, NULL);
}

static int fill_ring(struct wnet_rdma *rdma, struct wnet_rdma_ring *ring,
		     enum dma_data_direction direction)
{
	for (struct wnet_rdma_slot *slot = ring->slots; slot < ring->slots + WNET_RDMA_RING;
	     slot++) {
		void *segment = kzalloc(WNET_SEGMENT_SIZE, GFP_NOFS);

		if (!segment)
			return -ENOMEM;
		slot->dma =
			ib_dma_map_single(rdma->pd->device, segment, WNET_SEGMENT_SIZE, direction);
		if (ib_dma_mapping_error(rdma->pd->device, slot->dma)) {
			kfree(segment);
			return -ENOMEM;
		}
		slot->segment = segment;
		slot->cqe.done = direction == DMA_TO_DEVICE ? on_sent : on_received;
	}
	return 0;
}

static void free_ring(struct wnet_rdma *rdma, struct wnet_rdma_ring *ring,
		      enum dma_data_direction direction)
{
	for (int i = 0; i < WNET_RDMA_RING && ring->slots[i].segment; i++) {
		ib_dma_unmap_single(rdma->pd->device, ring->slots[i].dma, WNET_SEGMENT_SIZE,
				    direction);
		kfree(ring->slots[i].segment);
	}
}

static bool is_capable(const struct ib_device_attr *limits)
{
	return (limits->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) &&
	       limits->max_fast_reg_page_list_len >= WNET_MAX_BULK / PAGE_SIZE &&
	       limits->max_qp_wr >= SEND_DEPTH && limits->max_cqe >= SEND_DEPTH + RECEIVE_DEPTH &&
	       limits->max_qp_rd_atom > 0 && limits->max_qp_init_rd_atom > 0;
}

static int make_queues(struct wnet_rdma *rdma)
{
	struct ib_device *device = rdma->id->device;
	struct ib_qp_init_attr attributes = {
		.event_handler = on_queue_event,
		.qp_context = rdma,
		.cap = { .max_send_wr = SEND_DEPTH,
			 .max_recv_wr = RECEIVE_DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_pd *pd;
	struct ib_cq *cq;

	spin_lock(&rdma->rail->peer->lock);
	strscpy(rdma->rail->device, dev_name(&device->dev), sizeof(rdma->rail->device));
	spin_unlock(&rdma->rail->peer->lock);
	if (!is_capable(&device->attrs))
		return wnet_rail_blame(rdma->rail, -EMEDIUMTYPE,
				       "the RDMA device cannot register 1 MiB per request");
	pd = ib_alloc_pd(device, 0);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	rdma->pd = pd;
	cq = ib_alloc_cq_any(device, rdma, SEND_DEPTH + RECEIVE_DEPTH, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	rdma->cq = cq;
	attributes.send_cq = cq;
	attributes.recv_cq = cq;
	return rdma_create_qp(rdma->id, pd, &attributes);
}

static int dial(struct wnet_rdma *rdma)
{
	const struct ib_device_attr *limits = &rdma->id->device->attrs;
	/* Only servers read, but iWARP devices disagree on which of the two depths is whose. */
	int depth = min3(limits->max_qp_rd_atom, limits->max_qp_init_rd_atom, MAX_READS);
	struct rdma_conn_param parameters = {
		.responder_resources = depth,
		.initiator_depth = depth,
		.flow_control = 1,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
	int error = make_queues(rdma);

	if (!error)
		error = fill_ring(rdma, &rdma->sends, DMA_TO_DEVICE);
	if (!error)
		error = fill_ring(rdma, &rdma->receives, DMA_FROM_DEVICE);
	while (!error && rdma->receives.posted < WNET_RDMA_RING)
		error = post_receive(rdma);
	return error ?: rdma_connect(rdma->id, &parameters);
}

static int wnet_rdma_connect(struct wnet_rail *rail, const struct wnet_addr *addr)
{
	struct wnet_rdma *rdma = kzalloc(sizeof(*rdma), GFP_NOFS);
	struct wnet_addr shifted = *addr;
	union wnet_sockaddr remote;
	struct rdma_cm_id *id;

	if (!rdma)
		return -ENOMEM;
	rdma->rail = rail;
	spin_lock_init(&rdma->lock);
	wnet_flow_init(&rdma->flow);
	rdma->flow.window = WNET_RDMA_RING;
	wnet_regions_init(rdma);
	id = rdma_create_id(rail->peer->config.net, on_cm_event, rdma, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id)) {
		kfree(rdma);
		return PTR_ERR(id);
	}
	rdma->id = id;
	rail->connection = rdma;
	shifted.port = cpu_to_le16(wnet_rdma_port(le16_to_cpu(addr->port)));
	wnet_addr_export(&shifted, &remote);
	return rdma_resolve_addr(id, NULL, &remote.any, RESOLVE_MS);
}

static void wnet_rdma_close(struct wnet_rail *rail)
{
	struct wnet_rdma *rdma = rail->connection;

	if (rdma->id->qp) {
		rdma_disconnect(rdma->id);
		ib_drain_qp(rdma->id->qp);
		rdma_destroy_qp(rdma->id);
	}
	if (rdma->cq)
		ib_free_cq(rdma->cq);
	wnet_regions_free(rdma);
	free_ring(rdma, &rdma->sends, DMA_TO_DEVICE);
	free_ring(rdma, &rdma->receives, DMA_FROM_DEVICE);
	if (rdma->pd)
		ib_dealloc_pd(rdma->pd);
	rdma_destroy_id(rdma->id);
	kfree(rdma);
}

static int take_segment(struct wnet_rdma *rdma)
{
	struct wnet_rdma_slot *slot = next_slot(&rdma->receives);
	bool is_allowed;
	u16 grant;
	int error;

	if (slot->size < WNET_SEGMENT_HEAD)
		return wnet_rail_blame(rdma->rail, -EPROTO, "a segment without a header");
	ib_dma_sync_single_for_cpu(rdma->pd->device, slot->dma, WNET_SEGMENT_SIZE, DMA_FROM_DEVICE);
	grant = le16_to_cpu(slot->segment->credits);
	rdma->arriving = slot;
	error = wnet_input_feed(rdma->rail, slot->segment->stream, slot->size - WNET_SEGMENT_HEAD);
	if (!error)
		error = post_receive(rdma);
	if (error)
		return error;
	spin_lock_bh(&rdma->lock);
	is_allowed = wnet_flow_receive(&rdma->flow, grant);
	spin_unlock_bh(&rdma->lock);
	return is_allowed ? 0 : wnet_rail_blame(rdma->rail, -EPROTO, "a segment without a credit");
}

static int wnet_rdma_poll(struct wnet_rail *rail)
{
	struct wnet_rdma *rdma = rail->connection;
	unsigned int completed;
	int error = 0;

	if (rail->state == WNET_RAIL_CONNECTING) {
		if (READ_ONCE(rdma->error))
			return rdma->error;
		if (test_and_clear_bit(RDMA_CM_EVENT_ADDR_RESOLVED, &rdma->events))
			return rdma_resolve_route(rdma->id, RESOLVE_MS);
		if (test_and_clear_bit(RDMA_CM_EVENT_ROUTE_RESOLVED, &rdma->events))
			return dial(rdma);
		if (!test_bit(RDMA_CM_EVENT_ESTABLISHED, &rdma->events))
			return 0;
		wnet_rail_established(rail);
	}
	spin_lock_bh(&rdma->lock);
	completed = rdma->receives.completed;
	spin_unlock_bh(&rdma->lock);
	while (!error && rdma->receives.posted - WNET_RDMA_RING != completed) {
		error = take_segment(rdma);
		cond_resched();
	}
	return error ?: READ_ONCE(rdma->error);
}

static int send_segment(struct wnet_rdma *rdma, struct wnet_rdma_slot *slot, u16 grant)
{
	struct wnet_output *output = &rdma->rail->output;
	size_t size = min(output->size - output->sent, sizeof(slot->segment->stream));
	struct ib_sge piece = { slot->dma, WNET_SEGMENT_HEAD + size, rdma->pd->local_dma_lkey };
	struct ib_send_wr wr = {
		.opcode = IB_WR_SEND,
		.wr_cqe = &slot->cqe,
		.sg_list = &piece,
		.num_sge = 1,
		.send_flags = IB_SEND_SIGNALED,
	};

	ib_dma_sync_single_for_cpu(rdma->pd->device, slot->dma, piece.length, DMA_TO_DEVICE);
	slot->segment->credits = cpu_to_le16(grant);
	memcpy(slot->segment->stream, output->frames + output->sent, size);
	output->sent += size;
	ib_dma_sync_single_for_device(rdma->pd->device, slot->dma, piece.length, DMA_TO_DEVICE);
	return ib_post_send(rdma->id->qp, &wr, NULL);
}

static int wnet_rdma_send(struct wnet_rail *rail)
{
	struct wnet_rdma *rdma = rail->connection;

	for (;;) {
		int result = wnet_output_refill(rail);
		struct wnet_rdma_slot *slot = NULL;
		u16 grant;

		if (result < 0)
			return result;
		spin_lock_bh(&rdma->lock);
		rdma->sender_waits = result || wnet_flow_owes(&rdma->flow);
		if (rdma->sender_waits && can_send(rdma)) {
			rdma->sender_waits = false;
			slot = next_slot(&rdma->sends);
			rdma->sends.posted++;
			grant = wnet_flow_send(&rdma->flow);
		}
		spin_unlock_bh(&rdma->lock);
		if (!slot)
			return 0;
		result = send_segment(rdma, slot, grant);
		if (result)
			return result;
	}
}

const struct wnet_driver wnet_rdma_driver = {
	.connect = wnet_rdma_connect,
	.poll = wnet_rdma_poll,
	.send = wnet_rdma_send,
	.close = wnet_rdma_close,
	.expose = wnet_region_expose,
	.conceal = wnet_region_conceal,
	.max_credits = { [WNET_CLASS_URGENT] = WNET_URGENT_CREDITS,
			 [WNET_CLASS_BULK] = WNET_RDMA_BULK_CREDITS },
};
