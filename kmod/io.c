// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mempool.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "io.h"
#include "oplog.h"

#define RESERVE 32

static struct kmem_cache *io_cache;
static mempool_t io_pool;

int weft_io_pool_create(void)
{
	int error;

	io_cache = KMEM_CACHE(weft_io, 0);
	if (!io_cache)
		return -ENOMEM;
	error = mempool_init_slab_pool(&io_pool, RESERVE, io_cache);
	if (error)
		kmem_cache_destroy(io_cache);
	return error;
}

void weft_io_pool_destroy(void)
{
	mempool_exit(&io_pool);
	kmem_cache_destroy(io_cache);
}

void weft_extent_init(struct weft_extent *extent, const struct weft_inode *wi,
		      const struct weft_component *component, unsigned int stripe)
{
	bool exists = le16_to_cpu(weft_stripes(component)[stripe].flags) & WEFT_STRIPE_EXISTS;

	*extent = (struct weft_extent){
		.object = { .ino = cpu_to_le64(wi->vfs.i_ino),
			    .generation = component->generation,
			    .component = component->id,
			    .stripe = cpu_to_le16(stripe) },
		.flags = cpu_to_le32(exists ? WEFT_EXTENT_EXISTS : 0),
		.uid = cpu_to_le32(i_uid_read(&wi->vfs)),
		.gid = cpu_to_le32(i_gid_read(&wi->vfs)),
		.project = cpu_to_le32(wi->project),
	};
}

void weft_piece_in(const struct weft_inode *wi, const void *layout, size_t size, loff_t pos,
		   struct weft_piece *piece)
{
	const struct weft_component *component = weft_component_at(layout, size, pos);
	struct weft_place place;

	piece->in_mdt = false;
	piece->placed = component->flags & WEFT_COMPONENT_PLACED;
	if (piece->placed) {
		place = weft_place_of(component, pos);
		weft_extent_init(&piece->extent, wi, component, place.stripe);
		piece->extent.offset = cpu_to_le64(place.offset);
		piece->length = place.length;
		piece->ost = le16_to_cpu(weft_stripes(component)[place.stripe].ost);
		/* Under DIRECT, others make objects too. */
		piece->is_hole =
			!piece->extent.flags && wi->lease[WEFT_CONTENT].mode != WEFT_DIRECT;
	} else {
		piece->length = le64_to_cpu(component->end) - pos;
		piece->is_hole = true;
	}
}

void weft_piece_at(struct weft_inode *wi, loff_t pos, struct weft_piece *piece)
{
	spin_lock(&wi->lock);
	weft_piece_in(wi, wi->layout, wi->layout_size, pos, piece);
	spin_unlock(&wi->lock);
}

void weft_piece_to_read(struct weft_inode *wi, loff_t pos, struct weft_piece *piece)
{
	if (!weft_is_inline(wi)) {
		weft_piece_at(wi, pos, piece);
		return;
	}
	*piece = (struct weft_piece){
		.extent = { .object.ino = cpu_to_le64(wi->vfs.i_ino), .offset = cpu_to_le64(pos) },
		.length = WEFT_INLINE_MAX,
		.in_mdt = true,
		.is_hole = !READ_ONCE(wi->mdt_has_data),
	};
}

void weft_piece_exists_in(void *layout, size_t size, loff_t pos)
{
	const struct weft_component *component = weft_component_at(layout, size, pos);
	struct weft_stripe *stripes = (struct weft_stripe *)weft_stripes(component);

	if (component->flags & WEFT_COMPONENT_PLACED)
		stripes[weft_place_of(component, pos).stripe].flags |=
			cpu_to_le16(WEFT_STRIPE_EXISTS);
}

void weft_piece_exists(struct weft_inode *wi, loff_t pos)
{
	spin_lock(&wi->lock);
	weft_piece_exists_in(wi->layout, wi->layout_size, pos);
	spin_unlock(&wi->lock);
}

struct weft_io *weft_io_start(struct weft_inode *wi, u16 opcode, loff_t pos,
			      const struct weft_piece *piece)
{
	struct weft_mount *mount = weft_mount_of(wi);
	struct weft_target *target =
		piece->in_mdt ? wi->session->mdt :
				weft_target_get(mount, WEFT_TARGET(WEFT_OST, piece->ost));
	struct weft_extent *extent;
	struct weft_io *io;

	if (!target)
		return NULL;
	io = mempool_alloc(&io_pool, GFP_NOFS);
	weft_call_init(&io->call, wi->session, target, opcode, io->body, sizeof(io->body));
	extent = weft_write(&io->call.body, WEFT_REC_EXTENT, sizeof(*extent), NULL, 0);
	*extent = piece->extent;
	weft_capability_write(&io->call.body, wi);
	if (opcode == WEFT_OP_WRITE)
		weft_actor_name(weft_call_caller(&io->call), &wi->writer);
	io->call.request.flags = opcode == WEFT_OP_READ ? WNET_BULK_IN : WNET_BULK_OUT;
	/* A recall may wait for this. */
	if (piece->in_mdt) {
		io->call.request.flags |= WNET_URGENT;
		io->call.after = weft_oplog_pos(wi);
	}
	io->call.request.bulk = io->vecs;
	io->wi = wi;
	io->pos = pos;
	io->room = min_t(u64, piece->length, WNET_MAX_BULK);
	return io;
}

bool weft_io_fits(const struct weft_io *io, loff_t pos, size_t size)
{
	return pos == io->pos + io->call.request.bulk_size && size <= io->room &&
	       io->call.request.nr_bulk < WEFT_IO_VECS;
}

void weft_io_add(struct weft_io *io, struct page *page, unsigned int offset, unsigned int size)
{
	io->vecs[io->call.request.nr_bulk++] =
		(struct bio_vec){ .bv_page = page, .bv_offset = offset, .bv_len = size };
	io->call.request.bulk_size += size;
	io->room -= size;
}

void weft_io_submit(struct weft_io *io, void (*done)(struct weft_call *call))
{
	weft_io_extent(io)->length = cpu_to_le64(io->call.request.bulk_size);
	io->call.done = done;
	/* Bulk is left to the transport, while the caller makes more. */
	weft_oplog_submit(&io->call, io->call.request.opcode == WEFT_OP_READ ||
					     io->call.request.bulk_size <= WEFT_STRIPE_UNIT);
}

void weft_io_free(struct weft_io *io)
{
	mempool_free(io, &io_pool);
}

void weft_io_zero_rest(struct weft_io *io)
{
	const struct wnet_request *request = &io->call.request;
	struct iov_iter iter;

	if (request->bulk_received >= request->bulk_size)
		return;
	iov_iter_bvec(&iter, ITER_DEST, io->vecs, request->nr_bulk, request->bulk_size);
	iov_iter_advance(&iter, request->bulk_received);
	iov_iter_zero(iov_iter_count(&iter), &iter);
}
