// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/placement.h"

#include <stdlib.h>
#include <sys/param.h>
#include "servers/mdt/osts.h"

#define MIB (1ULL << 20)
#define FULL_WEIGHT 256
#define MIN_WEIGHT 8
#define MAX_FULL_BELOW (64 * MIB)
#define FULL_REPORT_MS 10000

/* From the best. A component goes on the best kind that there is. */
enum fitness {
	HAS_ROOM,
	DOWN_WITH_ROOM,
	FULL,
	OUTSIDE_POOL,
	CLOSED, /* never chosen */
};

struct candidates {
	const struct weft_pool *pool; /* NULL: any OST */
	enum fitness fitness;
	unsigned int count;
	uint64_t most_available;
};

static const struct weft_pool *find_pool(const struct mdt *mdt, __le32 id)
{
	struct weft_reader reader =
		weft_reader(mdt->settings->records, id ? mdt->settings->size : 0);

	return weft_find_pool(&reader, id);
}

/* NULL unless new components may go there. */
static struct mdt_ost *find_open(struct mdt *mdt, unsigned int index)
{
	struct mdt_ost *ost = mdt_ost_find(mdt, index);

	return ost && !ost->view.closed ? ost : NULL;
}

static bool lists_only_open(struct mdt *mdt, const struct weft_component *component)
{
	for (size_t i = 0; i < weft_stripes_listed(component); i++)
		if (!find_open(mdt, weft_stripe_ost(component, i)))
			return false;
	return true;
}

int mdt_template_check(struct mdt *mdt, struct mdt_bytes template)
{
	struct weft_reader reader = weft_reader(template.data, template.size);
	const struct weft_component *component;
	size_t placed_size = 0;

	if (weft_layout_fault(template.data, template.size))
		return -EINVAL;
	while ((component = weft_next_component(&reader))) {
		const struct weft_pool *pool = find_pool(mdt, component->pool);
		unsigned int first = le16_to_cpu(component->first_ost);
		size_t listed = weft_stripes_listed(component);

		if (component->flags & WEFT_COMPONENT_PLACED)
			return -EINVAL;
		if ((component->pool && !pool) || !lists_only_open(mdt, component) ||
		    (first != WEFT_ANY_OST &&
		     !(find_open(mdt, first) && weft_pool_has(pool, first))))
			return -ENODEV;
		for (size_t i = 0; i < listed; i++)
			if (!weft_pool_has(pool, weft_stripe_ost(component, i)))
				return -ENODEV;
		placed_size += WEFT_RECORD_SIZE(sizeof(*component),
						MAX(listed, 1) * sizeof(struct weft_stripe));
	}
	return placed_size > WEFT_MAX_LAYOUT ? -EINVAL : 0;
}

static struct mdt_bytes built_in_template(struct mdt_layout_buffer *buffer)
{
	static const uint64_t borders[] = { 0, 8 * MIB, 1024 * MIB, WEFT_EOF };
	static const uint16_t counts[] = { 1, 4, WEFT_ALL_OSTS };
	struct weft_writer writer = weft_writer(buffer, sizeof(*buffer));

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct weft_component *component =
			weft_write(&writer, WEFT_REC_COMPONENT, sizeof(*component), NULL, 0);

		component->start = cpu_to_le64(borders[i]);
		component->end = cpu_to_le64(borders[i + 1]);
		component->stripe_size = cpu_to_le32(MIB);
		component->stripe_count = cpu_to_le16(counts[i]);
		component->first_ost = cpu_to_le16(WEFT_ANY_OST);
		component->pattern = WEFT_PATTERN_RAID0;
	}
	return (struct mdt_bytes){ buffer, writer.used };
}

struct mdt_bytes mdt_template_of(struct mdt *mdt, const struct mdt_inode *dir,
				 struct mdt_layout_buffer *buffer, enum weft_layout_origin *origin)
{
	*origin = WEFT_LAYOUT_OWN;
	if (dir->tail.size)
		return dir->tail;
	mdt_saw(mdt, mdt->root->written);
	*origin = mdt->root->tail.size ? WEFT_LAYOUT_OF_ROOT : WEFT_LAYOUT_BUILT_IN;
	return mdt->root->tail.size ? mdt->root->tail : built_in_template(buffer);
}

/* Copies the fixed part, and leaves room for @count stripes. */
static struct weft_component *add_component(struct weft_writer *writer,
					    const struct weft_component *from, size_t count)
{
	struct weft_component *component = weft_write(writer, WEFT_REC_COMPONENT, sizeof(*from),
						      NULL, count * sizeof(struct weft_stripe));

	assert(component);
	*component = *from;
	return component;
}

static struct weft_stripe *stripes_of(struct weft_component *component)
{
	return (struct weft_stripe *)(component + 1);
}

/* Generation zero makes a directory's default. */
struct mdt_bytes mdt_layout_from(struct mdt_bytes template, __le32 generation,
				 struct mdt_layout_buffer *buffer)
{
	struct weft_reader reader = weft_reader(template.data, template.size);
	struct weft_writer writer = weft_writer(buffer, sizeof(*buffer));
	const struct weft_component *from;

	if (!generation && weft_layout_starts_inline(template.data, template.size))
		weft_write(&writer, WEFT_REC_STARTS_INLINE, 0, NULL, 0);
	for (unsigned int id = 0; (from = weft_next_component(&reader)); id++) {
		size_t count = weft_stripes_listed(from);
		struct weft_component *to = add_component(&writer, from, count);

		to->generation = generation;
		to->id = cpu_to_le16(generation ? id : 0);
		to->reserved = 0;
		for (size_t i = 0; i < count; i++)
			stripes_of(to)[i] =
				(struct weft_stripe){ .ost = weft_stripes(from)[i].ost };
	}
	return (struct mdt_bytes){ buffer, writer.used };
}

void mdt_template_apply(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes template)
{
	struct mdt_layout_buffer buffer;

	mdt_inode_set_tail(mdt, inode,
			   mdt_layout_from(template,
					   mdt_is_file(inode) ? mdt_next_generation(inode) : 0,
					   &buffer));
}

bool mdt_layout_has_objects(struct mdt_bytes layout)
{
	struct weft_reader reader = weft_reader(layout.data, layout.size);
	const struct weft_component *component;

	while ((component = weft_next_component(&reader)))
		for (size_t i = 0; i < weft_stripes_listed(component); i++)
			if (le16_to_cpu(weft_stripes(component)[i].flags) & WEFT_STRIPE_EXISTS)
				return true;
	return false;
}

/* One that has not told its size yet is taken to have room. */
static enum fitness fitness_of(const struct mdt *mdt, const struct mdt_ost *ost)
{
	const struct weft_ost_view *view = &ost->view;

	if (mdt->now < ost->full_until)
		return FULL;
	if (view->bytes &&
	    (!view->inodes_free || view->bytes_available <= MIN(view->bytes / 64, MAX_FULL_BELOW)))
		return FULL;
	return view->down ? DOWN_WITH_ROOM : HAS_ROOM;
}

static enum fitness fitness_in(const struct mdt *mdt, const struct weft_pool *pool,
			       const struct mdt_ost *ost)
{
	if (ost->view.closed)
		return CLOSED;
	return weft_pool_has(pool, ost->view.index) ? fitness_of(mdt, ost) : OUTSIDE_POOL;
}

/* A pool that has gone, or is empty, is all OSTs. */
static struct candidates find_candidates(const struct mdt *mdt,
					 const struct weft_component *component)
{
	const struct weft_pool *pool = find_pool(mdt, component->pool);
	struct candidates best = { .fitness = OUTSIDE_POOL };

	for (unsigned int i = 0; i < mdt->nr_osts; i++) {
		enum fitness fitness = fitness_in(mdt, pool, &mdt->osts[i]);

		if (fitness < best.fitness)
			best = (struct candidates){ .fitness = fitness };
		if (fitness == best.fitness) {
			best.count++;
			best.most_available =
				MAX(best.most_available, mdt->osts[i].view.bytes_available);
		}
	}
	best.pool = pool;
	return best;
}

bool mdt_any_ost_has_room(const struct mdt *mdt)
{
	for (unsigned int i = 0; i < mdt->nr_osts; i++)
		if (fitness_in(mdt, NULL, &mdt->osts[i]) < FULL)
			return true;
	return false;
}

/*
 * Each time round, an OST earns credit in proportion to its free space, and a stripe costs
 * FULL_WEIGHT. Within a quarter of the emptiest all earn that much: a plain round robin.
 */
static bool takes_turn(struct mdt_ost *ost, const struct candidates *candidates)
{
	uint64_t unit = candidates->most_available / 4 * 3 / FULL_WEIGHT;
	uint64_t weight = ost->view.bytes && unit ? ost->view.bytes_available / unit : FULL_WEIGHT;

	ost->credit += MIN(MAX(weight, MIN_WEIGHT), FULL_WEIGHT);
	if (ost->credit < FULL_WEIGHT)
		return false;
	ost->credit -= FULL_WEIGHT;
	return true;
}

/* Without the extra step, two stripes on four OSTs would only ever start on two of them. */
static void advance(struct mdt *mdt, struct mdt_rotation *rotation, unsigned int next, size_t count)
{
	rotation->next = next;
	if (count > 1 && next == rotation->lap_start % mdt->nr_osts) {
		rotation->next = (next + 1) % mdt->nr_osts;
		rotation->lap_start = rotation->next;
	}
}

static void choose_osts(struct mdt *mdt, struct weft_component *component,
			const struct candidates *candidates)
{
	unsigned int id = le16_to_cpu(component->id) % WEFT_MAX_COMPONENTS;
	struct mdt_ost *first = find_open(mdt, le16_to_cpu(component->first_ost));
	size_t count = weft_stripes_listed(component), chosen = 0;
	struct mdt_rotation *rotation = &mdt->rotations[id];
	unsigned int at = first ? first - mdt->osts : (rotation->next + id) % mdt->nr_osts;
	bool weighted = !first && count < candidates->count;
	uint64_t choice = mdt_next_seq(mdt);

	for (; chosen < count; at = (at + 1) % mdt->nr_osts) {
		struct mdt_ost *ost = &mdt->osts[at];

		if (ost->last_choice == choice ||
		    (ost != first &&
		     fitness_in(mdt, candidates->pool, ost) != candidates->fitness) ||
		    (weighted && !takes_turn(ost, candidates)))
			continue;
		ost->last_choice = choice;
		stripes_of(component)[chosen++] =
			(struct weft_stripe){ .ost = cpu_to_le16(ost->view.index) };
	}
	if (!first)
		advance(mdt, rotation, (at + mdt->nr_osts - id % mdt->nr_osts) % mdt->nr_osts,
			count);
}

/* How many bytes the layout can still grow by, when each unplaced component has a stripe. */
static size_t spare_bytes(struct mdt_bytes layout)
{
	struct weft_reader reader = weft_reader(layout.data, layout.size);
	const struct weft_component *component;
	size_t size = layout.size;

	while ((component = weft_next_component(&reader)))
		if (!weft_stripes_listed(component))
			size += WEFT_ALIGN(sizeof(struct weft_stripe));
	return WEFT_MAX_LAYOUT - MIN(size, WEFT_MAX_LAYOUT);
}

struct mdt_bytes mdt_layout_place(struct mdt *mdt, struct mdt_bytes layout, uint64_t start,
				  uint64_t end, struct mdt_layout_buffer *buffer)
{
	size_t spare = spare_bytes(layout), least = WEFT_ALIGN(sizeof(struct weft_stripe));
	struct weft_reader reader = weft_reader(layout.data, layout.size);
	struct weft_writer writer = weft_writer(buffer, sizeof(*buffer));
	const struct weft_component *from;

	while ((from = weft_next_component(&reader))) {
		bool touched = start < le64_to_cpu(from->end) && le64_to_cpu(from->start) < end;
		size_t count = weft_stripes_listed(from);
		struct weft_component *to;

		/* A list that was made before one of its OSTs closed is dropped. */
		if (!touched || weft_stripes_placed(from) ||
		    (count && lists_only_open(mdt, from))) {
			to = add_component(&writer, from, count);
			memcpy(stripes_of(to), weft_stripes(from),
			       count * sizeof(struct weft_stripe));
		} else {
			struct candidates candidates = find_candidates(mdt, from);

			count = MIN(le16_to_cpu(from->stripe_count), WEFT_MAX_STRIPES);
			count = MIN(count, candidates.count);
			count = MIN(count, (spare + least) / sizeof(struct weft_stripe));
			spare -= WEFT_ALIGN(count * sizeof(struct weft_stripe)) - least;
			to = add_component(&writer, from, count);
			to->stripe_count = cpu_to_le16(count);
			choose_osts(mdt, to, &candidates);
		}
		if (touched)
			to->flags |= WEFT_COMPONENT_PLACED;
	}
	return (struct mdt_bytes){ buffer, writer.used };
}

void mdt_place(struct mdt *mdt, struct mdt_inode *file, uint64_t start, uint64_t end)
{
	struct mdt_layout_buffer buffer;

	mdt_inode_set_tail(mdt, file, mdt_layout_place(mdt, file->tail, start, end, &buffer));
}

void mdt_note_full(struct mdt *mdt, unsigned int index)
{
	struct mdt_ost *ost = mdt_ost_find(mdt, index);

	if (ost)
		ost->full_until = mdt->now + FULL_REPORT_MS;
}

static uint64_t first_unused_unit(const struct mdt_inode *file)
{
	return roundup(le64_to_cpu(file->stored.attr.size), WEFT_STRIPE_UNIT);
}

static bool should_move(struct mdt *mdt, const struct mdt_inode *file,
			const struct weft_component *component)
{
	if (!(component->flags & WEFT_COMPONENT_PLACED) ||
	    le64_to_cpu(component->end) <= first_unused_unit(file))
		return false;
	for (size_t i = 0; i < weft_stripes_listed(component); i++) {
		struct mdt_ost *ost = mdt_ost_find(mdt, weft_stripe_ost(component, i));

		if (ost && fitness_of(mdt, ost) == FULL)
			return true;
	}
	return false;
}

/* The disks' own overhead counts as blocks too. */
static bool is_preallocated(const struct mdt_inode *file)
{
	uint64_t size = first_unused_unit(file);

	return le64_to_cpu(file->stored.attr.blocks) > (size + size / 16 + MIB) / 512;
}

static unsigned int highest_id(struct mdt_bytes layout, unsigned int *count)
{
	struct weft_reader reader = weft_reader(layout.data, layout.size);
	const struct weft_component *component;
	unsigned int id = 0;

	for (*count = 0; (component = weft_next_component(&reader)); ++*count)
		id = MAX(id, le16_to_cpu(component->id));
	return id;
}

bool mdt_should_spill(struct mdt *mdt, const struct mdt_inode *file)
{
	const size_t needed = WEFT_RECORD_SIZE(sizeof(struct weft_component), 1);
	struct weft_reader reader = weft_reader(file->tail.data, file->tail.size);
	const struct weft_component *component;
	unsigned int count;

	if (mdt_has(file, WEFT_ATTR_UNSETTLED | WEFT_ATTR_TRUNCATING | WEFT_ATTR_INLINE) ||
	    first_unused_unit(file) > INT64_MAX)
		return false;
	while ((component = weft_next_component(&reader)) && !should_move(mdt, file, component))
		;
	return component && !is_preallocated(file) &&
	       find_candidates(mdt, component).fitness == HAS_ROOM &&
	       highest_id(file->tail, &count) < UINT16_MAX - WEFT_MAX_COMPONENTS &&
	       count < WEFT_MAX_COMPONENTS && spare_bytes(file->tail) >= needed;
}

void mdt_spill(struct mdt *mdt, struct mdt_inode *file)
{
	struct weft_reader reader = weft_reader(file->tail.data, file->tail.size);
	unsigned int count, id = highest_id(file->tail, &count);
	uint64_t border = first_unused_unit(file);
	struct mdt_layout_buffer buffer;
	struct weft_writer writer = weft_writer(&buffer, sizeof(buffer));
	const struct weft_component *from;

	while ((from = weft_next_component(&reader))) {
		const struct weft_record *record = weft_record_of(from);
		bool moves = should_move(mdt, file, from);
		struct weft_component *to;

		if (moves && le64_to_cpu(from->start) >= border) {
			mdt_osts_destroy(
				mdt, &file->stored.attr,
				(struct mdt_bytes){ (void *)record, weft_record_size(record) });
		} else {
			to = add_component(&writer, from, weft_stripes_listed(from));
			memcpy(stripes_of(to), weft_stripes(from), weft_record_tail_size(record));
			to->end = moves ? cpu_to_le64(border) : from->end;
		}
		if (!moves)
			continue;
		to = add_component(&writer, from, 0);
		to->start = cpu_to_le64(MAX(le64_to_cpu(from->start), border));
		to->first_ost = cpu_to_le16(WEFT_ANY_OST);
		to->id = cpu_to_le16(++id);
		to->flags = 0;
	}
	mdt_inode_set_tail(mdt, file, (struct mdt_bytes){ &buffer, writer.used });
}
