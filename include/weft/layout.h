/* SPDX-License-Identifier: GPL-2.0-or-later WITH Linux-syscall-note */
/*
 * A layout is a sequence of COMPONENT records that cover a file from its first
 * byte, in order and without gaps. A template is one that names no objects yet.
 */
#ifndef WEFT_LAYOUT_H
#define WEFT_LAYOUT_H

#include <weft/wire.h>

#define WEFT_EOF (~0ULL)
#define WEFT_STRIPE_UNIT (64 << 10) /* divides stripe sizes and component borders */
#define WEFT_MAX_STRIPE_SIZE (1U << 31)
#define WEFT_MAX_STRIPES 2000 /* in one component */
#define WEFT_MAX_COMPONENTS 16
#define WEFT_MAX_LAYOUT (24 << 10) /* bytes */
#define WEFT_ALL_OSTS 0xffff /* as a stripe count */
#define WEFT_ANY_OST 0xffff

enum weft_pattern {
	WEFT_PATTERN_RAID0 = 1,
};

#define WEFT_COMPONENT_PLACED 0x1 /* its OSTs are chosen, and stripe_count is theirs */

struct weft_component {
	__le64 start;
	__le64 end; /* exclusive; the last component's is WEFT_EOF */
	__le32 stripe_size;
	__le16 stripe_count;
	__le16 first_ost; /* asked for, or WEFT_ANY_OST */
	__le32 generation; /* with id, part of its objects' names */
	__le16 id;
	__u8 pattern;
	__u8 flags;
	__le32 pool; /* zero: any OST */
	__le32 reserved;
	/* tail: struct weft_stripe[stripe_count] if placed, or if the OSTs were asked for */
};

#define WEFT_STRIPE_EXISTS 0x1

struct weft_stripe {
	__le16 ost;
	__le16 flags;
};

#define WEFT_POOL_NAME_MAX 15

struct weft_pool {
	__le32 id; /* never zero, and never used twice */
	__le32 reserved;
	char name[WEFT_POOL_NAME_MAX + 1]; /* padded with NULs */
	/* tail: the indexes of its OSTs, as __le16, in order */
};

static_assert(sizeof(struct weft_pool) == 24, "wire format");
static_assert(sizeof(struct weft_component) == 40, "wire format");
static_assert(sizeof(struct weft_stripe) == 4, "wire format");

static inline const struct weft_component *weft_next_component(struct weft_reader *reader)
{
	return weft_read_type(reader, WEFT_REC_COMPONENT, sizeof(struct weft_component));
}

static inline const struct weft_pool *weft_next_pool(struct weft_reader *reader)
{
	return weft_read_type(reader, WEFT_REC_POOL, sizeof(struct weft_pool));
}

static inline const struct weft_pool *weft_find_pool(struct weft_reader *reader, __le32 id)
{
	const struct weft_pool *pool;

	while ((pool = weft_next_pool(reader)) && pool->id != id)
		;
	return pool;
}

static inline size_t weft_pool_size(const struct weft_pool *pool)
{
	return weft_record_tail_size(weft_record_of(pool)) / sizeof(__le16);
}

static inline unsigned int weft_pool_ost(const struct weft_pool *pool, size_t i)
{
	return le16_to_cpu(((const __le16 *)weft_record_tail(weft_record_of(pool)))[i]);
}

/* No pool is all OSTs. */
static inline bool weft_pool_has(const struct weft_pool *pool, unsigned int index)
{
	size_t low = 0, high = pool ? weft_pool_size(pool) : 0;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (weft_pool_ost(pool, middle) == index)
			return true;
		if (weft_pool_ost(pool, middle) < index)
			low = middle + 1;
		else
			high = middle;
	}
	return !pool;
}

static inline const struct weft_stripe *weft_stripes(const struct weft_component *component)
{
	return weft_record_tail(weft_record_of(component));
}

static inline size_t weft_stripes_listed(const struct weft_component *component)
{
	return weft_record_tail_size(weft_record_of(component)) / sizeof(struct weft_stripe);
}

/* Those that may have objects. */
static inline size_t weft_stripes_placed(const struct weft_component *component)
{
	return component->flags & WEFT_COMPONENT_PLACED ? weft_stripes_listed(component) : 0;
}

static inline unsigned int weft_stripe_ost(const struct weft_component *component, size_t i)
{
	return le16_to_cpu(weft_stripes(component)[i].ost);
}

/* Adds to a template the striping of @from, with room to list @listed OSTs. NULL if it is full. */
static inline struct weft_component *weft_component_imitate(struct weft_writer *template,
							    const struct weft_component *from,
							    size_t listed)
{
	struct weft_component *to = weft_write(template, WEFT_REC_COMPONENT, sizeof(*to), NULL,
					       listed * sizeof(struct weft_stripe));

	if (to)
		*to = (struct weft_component){
			.start = from->start,
			.end = from->end,
			.stripe_size = from->stripe_size,
			.stripe_count = from->stripe_count,
			.first_ost = cpu_to_le16(WEFT_ANY_OST),
			.pool = from->pool,
			.pattern = from->pattern,
		};
	return to;
}

static inline const char *weft_component_fault(const struct weft_component *component, __u64 start)
{
	size_t tail_size = weft_record_tail_size(weft_record_of(component));
	__u32 stripe_size = le32_to_cpu(component->stripe_size);
	unsigned int count = le16_to_cpu(component->stripe_count);
	__u64 end = le64_to_cpu(component->end);

	if (component->pattern != WEFT_PATTERN_RAID0 || component->flags & ~WEFT_COMPONENT_PLACED)
		return "a component has a pattern or a flag that this version does not know";
	if (le64_to_cpu(component->start) != start || end <= start)
		return "each component must end after the one before it";
	if (end != WEFT_EOF && (end % WEFT_STRIPE_UNIT || end >> 63))
		return "a component's end must be a multiple of 64 KiB, below 8 EiB";
	if (!stripe_size || stripe_size % WEFT_STRIPE_UNIT || stripe_size > WEFT_MAX_STRIPE_SIZE)
		return "the stripe size must be a multiple of 64 KiB, up to 2 GiB";
	if (!count || (count > WEFT_MAX_STRIPES && (count != WEFT_ALL_OSTS || tail_size)))
		return "the stripe count must be from 1 to 2000, or -1";
	if ((tail_size || component->flags & WEFT_COMPONENT_PLACED) &&
	    tail_size != count * sizeof(struct weft_stripe))
		return "the list of OSTs must be as long as the stripe count";
	return NULL;
}

/* Why these bytes are no layout, or NULL. All the functions below need one that passed. */
static inline const char *weft_layout_fault(const void *layout, size_t size)
{
	struct weft_reader reader = weft_reader(layout, size);
	const struct weft_component *component;
	unsigned int count = 0;
	__u64 start = 0;

	if (size > WEFT_MAX_LAYOUT)
		return "the layout is larger than 24 KiB";
	if (!weft_records_are_whole(layout, size))
		return "the layout is malformed";
	while ((component = weft_next_component(&reader))) {
		const char *fault = weft_component_fault(component, start);

		if (fault)
			return fault;
		if (++count > WEFT_MAX_COMPONENTS)
			return "a layout has at most 16 components";
		start = le64_to_cpu(component->end);
	}
	if (reader.left)
		return "the layout is malformed";
	return start == WEFT_EOF ? NULL : "the last component must reach the end of the file";
}

static inline const struct weft_component *weft_component_at(const void *layout, size_t size,
							     __u64 offset)
{
	struct weft_reader reader = weft_reader(layout, size);
	const struct weft_component *component;

	while ((component = weft_next_component(&reader)))
		if (offset < le64_to_cpu(component->end))
			break;
	return component;
}

/* Whether a template lets files live in the MDT while they are small. */
static inline bool weft_layout_starts_inline(const void *layout, size_t size)
{
	return weft_find(layout, size, WEFT_REC_STARTS_INLINE, 0);
}

/* Whether every byte of [start, end) has an OST. */
static inline bool weft_layout_is_placed(const void *layout, size_t size, __u64 start, __u64 end)
{
	struct weft_reader reader = weft_reader(layout, size);
	const struct weft_component *component;

	while ((component = weft_next_component(&reader)))
		if (start < le64_to_cpu(component->end) && le64_to_cpu(component->start) < end &&
		    !(component->flags & WEFT_COMPONENT_PLACED))
			return false;
	return true;
}

/* Sets in @layout the WEFT_STRIPE_EXISTS flags that @other has for the same objects. */
static inline void weft_layout_merge(void *layout, size_t size, const void *other,
				     size_t other_size)
{
	struct weft_reader reader = weft_reader(other, other_size);
	const struct weft_component *from;

	while ((from = weft_next_component(&reader))) {
		const struct weft_component *to;
		struct weft_stripe *stripes;
		size_t i;

		to = weft_component_at(layout, size, le64_to_cpu(from->start));
		if (!(from->flags & to->flags & WEFT_COMPONENT_PLACED) || from->id != to->id ||
		    from->generation != to->generation || from->stripe_count != to->stripe_count)
			continue;
		stripes = (struct weft_stripe *)weft_stripes(to);
		for (i = 0; i < weft_stripes_listed(to); i++)
			stripes[i].flags |=
				weft_stripes(from)[i].flags & cpu_to_le16(WEFT_STRIPE_EXISTS);
	}
}

/* The arithmetic of a placed component. Its objects start at its own first byte. */

struct weft_place {
	unsigned int stripe;
	__u64 offset; /* in the object */
	__u64 length; /* up to the end of this piece of the stripe */
};

static inline struct weft_place weft_place_of(const struct weft_component *component, __u64 offset)
{
	__u64 size = le32_to_cpu(component->stripe_size);
	__u64 count = le16_to_cpu(component->stripe_count);
	__u64 inside = offset - le64_to_cpu(component->start);
	__u64 left = le64_to_cpu(component->end) - offset;
	struct weft_place place = {
		.stripe = inside / size % count,
		.offset = inside / size / count * size + inside % size,
		.length = size - inside % size,
	};

	if (place.length > left)
		place.length = left;
	return place;
}

/* How many of the file's first @file_size bytes lie in one stripe's object. */
static inline __u64 weft_object_size(const struct weft_component *component, unsigned int stripe,
				     __u64 file_size)
{
	__u64 size = le32_to_cpu(component->stripe_size);
	__u64 row = size * le16_to_cpu(component->stripe_count);
	__u64 start = le64_to_cpu(component->start);
	__u64 inside, rest;

	if (file_size > le64_to_cpu(component->end))
		file_size = le64_to_cpu(component->end);
	if (file_size <= start)
		return 0;
	inside = file_size - start;
	rest = inside % row > stripe * size ? inside % row - stripe * size : 0;
	return inside / row * size + (rest < size ? rest : size);
}

/* Where a byte of an object lies in the file; WEFT_EOF if that is outside the component. */
static inline __u64 weft_file_offset(const struct weft_component *component, unsigned int stripe,
				     __u64 offset)
{
	__u64 size = le32_to_cpu(component->stripe_size);
	__u64 count = le16_to_cpu(component->stripe_count);

	if (offset >= weft_object_size(component, stripe, WEFT_EOF >> 1))
		return WEFT_EOF;
	return le64_to_cpu(component->start) + (offset / size * count + stripe) * size +
	       offset % size;
}

#endif
