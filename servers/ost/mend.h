/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A primary's ways to make an object right, here or on a follower. They block, beside other I/O. */
#ifndef WEFT_OST_MEND_H
#define WEFT_OST_MEND_H

#include "servers/common/mirror.h"
#include "servers/ost/job.h"

/* For one thread. */
struct weft_mending {
	struct weft_jobs *jobs;
	uint64_t link;
	struct weft_catch_up *catch_up; /* optional: it sets the pace, and counts */
	char *buffer; /* of WEFT_DIGEST_CHUNK */
	uint64_t bytes; /* that were copied */
	uint64_t doubtful; /* bytes that differ, where nothing shows which copy is right */
};

/* Gives the follower the object's size, and what it lacks of the chunks that the range touches. */
int weft_mend_follower(struct weft_mending *mending, const struct weft_object_id *id,
		       uint64_t offset, uint64_t length);
/* For a follower that is in sync: it gets only those blocks that it is shown to have wrong. */
int weft_mend_rot(struct weft_mending *mending, const struct weft_object_id *id, uint64_t offset,
		  uint64_t length);
/* Gives it the size alone, or has it destroy an object that is absent here. */
int weft_mend_size(struct weft_mending *mending, const struct weft_object_id *id);
/* Replaces the range's damaged blocks with good ones from any follower. Returns how many. */
unsigned int weft_mend_damage(struct weft_jobs *jobs, const struct weft_object_id *id,
			      uint64_t offset, uint64_t length);

#endif
