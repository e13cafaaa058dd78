/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One READ or WRITE of an object, straight to or from the caller's pages. */
#ifndef WEFT_IO_H
#define WEFT_IO_H

#include <weft/wire_ost.h>

#include "scope.h"
#include "target.h"

#define WEFT_IO_VECS (WNET_MAX_BULK / PAGE_SIZE + 1)
#define WEFT_EXTENT_BODY \
	(WEFT_CALLER_SIZE + WEFT_RECORD_SIZE(sizeof(struct weft_extent), 0) + WEFT_CAPABILITY_SIZE)

/* Where a byte of a file is, and for how many bytes that goes on. */
struct weft_piece {
	struct weft_extent extent;
	u64 length;
	u16 ost;
	bool in_mdt;
	bool placed;
	bool is_hole; /* it is certain that the object does not exist */
};

struct weft_io {
	struct weft_call call;
	struct weft_inode *wi;
	loff_t pos;
	size_t room; /* how many more bytes it can take */
	void *owner;
	u64 body[WEFT_EXTENT_BODY / sizeof(u64)];
	struct bio_vec vecs[WEFT_IO_VECS];
};

int weft_io_pool_create(void);
void weft_io_pool_destroy(void);

/* Names a stripe's object. Needs the inode's lock, or a copy of the layout. */
void weft_extent_init(struct weft_extent *extent, const struct weft_inode *wi,
		      const struct weft_component *component, unsigned int stripe);
/* These two are for a layout that is the caller's own. */
void weft_piece_in(const struct weft_inode *wi, const void *layout, size_t size, loff_t pos,
		   struct weft_piece *piece);
void weft_piece_exists_in(void *layout, size_t size, loff_t pos);
/* Needs a layout, which a file in objects has once its content has been held. */
void weft_piece_at(struct weft_inode *wi, loff_t pos, struct weft_piece *piece);
/* The same, or the MDT while that has the data. */
void weft_piece_to_read(struct weft_inode *wi, loff_t pos, struct weft_piece *piece);
/* Records in the layout that the object which holds @pos exists. Does not sleep. */
void weft_piece_exists(struct weft_inode *wi, loff_t pos);

/* Waits for memory, so hold no other unsent one. NULL only if the OST cannot be remembered. */
struct weft_io *weft_io_start(struct weft_inode *wi, u16 opcode, loff_t pos,
			      const struct weft_piece *piece);
/* Whether @size bytes at @pos can be added. */
bool weft_io_fits(const struct weft_io *io, loff_t pos, size_t size);
void weft_io_add(struct weft_io *io, struct page *page, unsigned int offset, unsigned int size);
/* done() frees it. */
void weft_io_submit(struct weft_io *io, void (*done)(struct weft_call *call));
void weft_io_free(struct weft_io *io);
/* Of a READ that has ended: clears what lay past the object's end. */
void weft_io_zero_rest(struct weft_io *io);

static inline struct weft_extent *weft_io_extent(struct weft_io *io)
{
	return (void *)io->body + WEFT_CALLER_SIZE + sizeof(struct weft_record);
}

static inline struct weft_io *weft_io_of(struct weft_call *call)
{
	return container_of(call, struct weft_io, call);
}

#endif
