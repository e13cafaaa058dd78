// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A request's pages are open to the server only while the request is in flight,
 * in one direction, and under a key that is new each time.
 */
#include <linux/slab.h>

#include "bulk.h"
#include "rdma.h"

#define MAX_PAGES (WNET_MAX_BULK / PAGE_SIZE + 1)
/* Regions are addressed from here, so that the server learns no address of this host. */
#define REGION_BASE BIT_ULL(32)

struct wnet_region {
	struct list_head link, idle_link;
	struct ib_mr *mr;
	enum dma_data_direction direction;
	unsigned int nr_mapped; /* of the entries below */
	struct scatterlist entries[MAX_PAGES];
};

static void registered(struct ib_cq *cq, struct ib_wc *wc)
{
	wnet_rdma_succeeded(cq, wc);
}

static void invalidated(struct ib_cq *cq, struct ib_wc *wc)
{
	struct wnet_rdma *rdma = cq->cq_context;

	wnet_rdma_succeeded(cq, wc);
	complete(&rdma->invalidated);
}

void wnet_regions_init(struct wnet_rdma *rdma)
{
	INIT_LIST_HEAD(&rdma->regions);
	INIT_LIST_HEAD(&rdma->idle_regions);
	rdma->registering.done = registered;
	rdma->invalidating.done = invalidated;
	init_completion(&rdma->invalidated);
}

static void unmap(struct wnet_rdma *rdma, struct wnet_region *region)
{
	if (region->nr_mapped)
		ib_dma_unmap_sg(rdma->pd->device, region->entries, region->nr_mapped,
				region->direction);
	region->nr_mapped = 0;
}

void wnet_regions_free(struct wnet_rdma *rdma)
{
	struct wnet_region *region, *next;

	list_for_each_entry_safe(region, next, &rdma->regions, link) {
		ib_dereg_mr(region->mr);
		unmap(rdma, region);
		kvfree(region);
	}
}

/* Credits bound their number. They are made on demand, since most connections need few. */
static struct wnet_region *get_region(struct wnet_rdma *rdma)
{
	u32 pages = min_t(u32, MAX_PAGES, rdma->pd->device->attrs.max_fast_reg_page_list_len);
	struct wnet_region *region;
	struct ib_mr *mr;

	spin_lock_bh(&rdma->lock);
	region = list_first_entry_or_null(&rdma->idle_regions, struct wnet_region, idle_link);
	if (region)
		list_del(&region->idle_link);
	spin_unlock_bh(&rdma->lock);
	if (region)
		return region;

	/* The caller's scope makes this NOFS. */
	region = kvzalloc(sizeof(*region), GFP_KERNEL);
	if (!region)
		return ERR_PTR(-ENOMEM);
	mr = ib_alloc_mr(rdma->pd, IB_MR_TYPE_MEM_REG, pages);
	if (IS_ERR(mr)) {
		kvfree(region);
		return ERR_CAST(mr);
	}
	region->mr = mr;
	spin_lock_bh(&rdma->lock);
	list_add(&region->link, &rdma->regions);
	spin_unlock_bh(&rdma->lock);
	return region;
}

/* Fails if there are too many pieces, or if they meet elsewhere than at the ends of pages. */
static bool map(struct wnet_rdma *rdma, struct wnet_region *region,
		const struct wnet_request *request)
{
	const struct bio_vec *vecs = wnet_bulk_vecs(request);
	unsigned int count = 0;
	int nr_dma;

	for (u64 size = 0; size < request->bulk_size; size += vecs[count++].bv_len)
		if (count == MAX_PAGES)
			return false;
	sg_init_table(region->entries, count);
	for (u32 i = 0, left = request->bulk_size; i < count; left -= vecs[i++].bv_len)
		sg_set_page(&region->entries[i], vecs[i].bv_page, min(left, vecs[i].bv_len),
			    vecs[i].bv_offset);

	region->direction = request->flags & WNET_BULK_OUT ? DMA_TO_DEVICE : DMA_FROM_DEVICE;
	nr_dma = ib_dma_map_sg(rdma->pd->device, region->entries, count, region->direction);
	if (nr_dma <= 0)
		return false;
	region->nr_mapped = count;
	if (ib_map_mr_sg(region->mr, region->entries, nr_dma, NULL, PAGE_SIZE) == nr_dma &&
	    region->mr->length == request->bulk_size)
		return true;
	unmap(rdma, region);
	return false;
}

int wnet_region_expose(struct wnet_rail *rail, struct wnet_request *request,
		       struct wnet_frame *frame)
{
	struct wnet_rdma *rdma = rail->connection;
	struct wnet_region *region = get_region(rdma);
	struct ib_reg_wr wr = { .wr = { .opcode = IB_WR_REG_MR, .wr_cqe = &rdma->registering } };
	struct ib_mr *mr;

	if (IS_ERR(region))
		return PTR_ERR(region);
	if (!map(rdma, region, request) &&
	    (wnet_bulk_bounce(request) || !map(rdma, region, request)))
		return -ENOMEM;
	mr = region->mr;
	mr->iova = REGION_BASE + offset_in_page(mr->iova);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	request->exposure = region;
	frame->flags |= WNET_FRAME_INVALIDATE;
	frame->bulk_key = cpu_to_le32(mr->rkey);
	frame->bulk_address = cpu_to_le64(mr->iova);

	/* The queue is ordered, so this takes effect before the request leaves. */
	wr.mr = mr;
	wr.key = mr->rkey;
	wr.access = request->flags & WNET_BULK_OUT ? IB_ACCESS_REMOTE_READ :
						     IB_ACCESS_REMOTE_WRITE | IB_ACCESS_LOCAL_WRITE;
	return ib_post_send(rdma->id->qp, &wr.wr, NULL);
}

static int invalidate(struct wnet_rdma *rdma, u32 rkey)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.wr_cqe = &rdma->invalidating,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = rkey,
	};
	int error = ib_post_send(rdma->id->qp, &wr, NULL);

	/* It may be stuck behind sends on a dead link. */
	while (!error && !wait_for_completion_timeout(&rdma->invalidated, HZ / 10))
		error = READ_ONCE(rdma->rail->error);
	return error ?: READ_ONCE(rdma->error);
}

int wnet_region_conceal(struct wnet_rail *rail, struct wnet_request *request)
{
	struct wnet_region *region = request->exposure;
	struct wnet_rdma *rdma = rail->connection;

	/* A server that can do so invalidates the key with the last segment of its reply. */
	if (!rdma->arriving->invalidates || rdma->arriving->rkey != region->mr->rkey) {
		int error = invalidate(rdma, region->mr->rkey);

		if (error)
			return error;
	}
	unmap(rdma, region);
	spin_lock_bh(&rdma->lock);
	list_add(&region->idle_link, &rdma->idle_regions);
	spin_unlock_bh(&rdma->lock);
	return 0;
}
