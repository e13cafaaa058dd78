// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/crc32c.h>
#include <linux/highmem.h>
#include <linux/slab.h>

#include "bulk.h"

struct wnet_bounce {
	unsigned int count;
	struct bio_vec vecs[];
};

const struct bio_vec *wnet_bulk_vecs(const struct wnet_request *request)
{
	return request->bounce ? request->bounce->vecs : request->bulk;
}

static unsigned int direction_of(const struct wnet_request *request)
{
	return request->flags & WNET_BULK_OUT ? ITER_SOURCE : ITER_DEST;
}

void wnet_bulk_iter(const struct wnet_request *request, struct iov_iter *iter, u32 size)
{
	iov_iter_bvec(iter, direction_of(request), wnet_bulk_vecs(request),
		      request->bounce ? request->bounce->count : request->nr_bulk, size);
}

u32 wnet_bulk_crc(const struct wnet_request *request, u32 crc, struct bvec_iter *at, u32 size)
{
	const struct bio_vec *vecs = wnet_bulk_vecs(request);

	at->bi_size = size;
	while (at->bi_size) {
		struct bio_vec piece = bvec_iter_bvec(vecs, *at);
		void *data = bvec_kmap_local(&piece);

		crc = crc32c(crc, data, piece.bv_len);
		kunmap_local(data);
		bvec_iter_advance_single(vecs, at, piece.bv_len);
	}
	return crc;
}

/* Between the caller's pages and the private ones, in the request's direction. */
static void copy(const struct wnet_request *request, const struct wnet_bounce *bounce, u32 size)
{
	struct iov_iter own;

	iov_iter_bvec(&own, direction_of(request), request->bulk, request->nr_bulk, size);
	for (const struct bio_vec *vec = bounce->vecs; size; vec++) {
		size_t piece = min(size, vec->bv_len);

		if (request->flags & WNET_BULK_OUT)
			copy_page_from_iter(vec->bv_page, 0, piece, &own);
		else
			copy_page_to_iter(vec->bv_page, 0, piece, &own);
		size -= piece;
	}
}

static void free_bounce(struct wnet_bounce *bounce)
{
	while (bounce->count)
		put_page(bounce->vecs[--bounce->count].bv_page);
	kfree(bounce);
}

int wnet_bulk_bounce(struct wnet_request *request)
{
	unsigned int count = DIV_ROUND_UP(request->bulk_size, PAGE_SIZE);
	/* Zeroed, since a server may claim to have written more than it has. */
	const gfp_t gfp = GFP_NOFS | __GFP_NOWARN | __GFP_ZERO;
	struct wnet_bounce *bounce;

	if (request->bounce)
		return 0;
	bounce = kmalloc(struct_size(bounce, vecs, count), gfp);
	if (!bounce)
		return -ENOMEM;
	while (bounce->count < count) {
		struct page *page = alloc_page(gfp);

		if (!page) {
			free_bounce(bounce);
			return -ENOMEM;
		}
		bounce->vecs[bounce->count++] =
			(struct bio_vec){ .bv_page = page, .bv_len = PAGE_SIZE };
	}
	if (request->flags & WNET_BULK_OUT)
		copy(request, bounce, request->bulk_size);
	request->bounce = bounce;
	return 0;
}

void wnet_bulk_unbounce(struct wnet_request *request)
{
	if (!request->bounce)
		return;
	copy(request, request->bounce, request->bulk_received);
	free_bounce(request->bounce);
	request->bounce = NULL;
}
