/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Templates, and the choice of OSTs that turns them into layouts. */
#ifndef WEFT_MDT_PLACEMENT_H
#define WEFT_MDT_PLACEMENT_H

#include "servers/mdt/inode.h"

struct mdt_layout_buffer {
	uint64_t words[WEFT_MAX_LAYOUT / 8];
};

/* Checks a template from a client: -EINVAL, or -ENODEV for an unknown pool or OST, or one outside its pool. */
int mdt_template_check(struct mdt *mdt, struct mdt_bytes template);
/* The template for new files in @dir. It may lie in @buffer. */
struct mdt_bytes mdt_template_of(struct mdt *mdt, const struct mdt_inode *dir,
				 struct mdt_layout_buffer *buffer, enum weft_layout_origin *origin);
/* Makes a checked template a directory's default, or a file's next layout, with nothing placed. */
void mdt_template_apply(struct mdt *mdt, struct mdt_inode *inode, struct mdt_bytes template);

static inline __le32 mdt_next_generation(struct mdt_inode *file)
{
	file->stored.generation = cpu_to_le32(le32_to_cpu(file->stored.generation) + 1 ?: 1);
	return file->stored.generation;
}

/* The layout of that generation which a checked template gives. */
struct mdt_bytes mdt_layout_from(struct mdt_bytes template, __le32 generation,
				 struct mdt_layout_buffer *buffer);

/* A layout that somebody chose is followed from the first byte, unless it says otherwise. */
static inline bool mdt_files_may_be_inline(const struct mdt *mdt, const struct mdt_inode *dir)
{
	struct mdt_bytes template = dir->tail.size ? dir->tail : mdt->root->tail;

	return !template.size || weft_layout_starts_inline(template.data, template.size);
}

bool mdt_any_ost_has_room(const struct mdt *mdt);
bool mdt_layout_has_objects(struct mdt_bytes layout);
/* Places the components that [start, end) touches. There must be an OST. */
void mdt_place(struct mdt *mdt, struct mdt_inode *file, uint64_t start, uint64_t end);
struct mdt_bytes mdt_layout_place(struct mdt *mdt, struct mdt_bytes layout, uint64_t start,
				  uint64_t end, struct mdt_layout_buffer *buffer);

/* For a while this OST counts as full. */
void mdt_note_full(struct mdt *mdt, unsigned int index);
/* Whether the file is settled, would grow onto a full OST, and can avoid that. */
bool mdt_should_spill(struct mdt *mdt, const struct mdt_inode *file);
/* Gives what lies above its size and on such an OST to new components, which are not placed. */
void mdt_spill(struct mdt *mdt, struct mdt_inode *file);

#endif
