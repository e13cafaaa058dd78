/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns a change that goes across into steps. It works from facts that may be out of date by the
 * time that the steps are promised, and each step says what it expects.
 */
#ifndef WEFT_MDT_PLAN_H
#define WEFT_MDT_PLAN_H

#include "servers/mdt/inode.h"

#define MDT_MAX_FACTS 10

struct mdt_fact {
	unsigned int index; /* of the MDT that is asked */
	uint64_t ino;
	struct mdt_bytes name;
	int status;
	struct mdt_bytes reply;
};

/* For each fact, the inode that has its name, or its error. */
struct mdt_plan_names {
	uint64_t of[MDT_MAX_FACTS];
};

struct mdt_planned_step {
	unsigned int index; /* of its MDT */
	struct weft_step record;
	struct mdt_bytes name;
};

struct mdt_plan {
	/* What is wanted. */
	const struct weft_record *change; /* NULL for a split that nobody asked for */
	struct weft_scope scope;
	struct mdt_inode *splitting; /* the directory, for a split */
	unsigned int home; /* of a new directory */
	bool may_stay; /* nobody asked for that home, so this MDT will do too */
	struct mdt_shards shards; /* of either */
	struct mdt_bytes birth; /* the tail of a new directory's BIRTH */

	struct mdt_fact facts[MDT_MAX_FACTS];
	unsigned int nr_facts;

	/* The steps, in the order in which they are to be promised. */
	struct mdt_planned_step *steps;
	unsigned int nr_steps;
	struct weft_climb climbs[2]; /* that show that no directory moves below itself */
	unsigned int nr_climbs;
	uint64_t ino, replaced; /* the first is for the RESULT */
	bool is_void;
};

/*
 * Returns 0 with the steps, or an error. MDT_WAIT means that the last fact is to be asked for and
 * filled in first. -EAGAIN calls for new facts, and -EOWNERDEAD is for a name whose inode is gone.
 */
int mdt_plan_make(struct mdt *mdt, struct mdt_plan *plan);
struct mdt_plan_names mdt_plan_names(const struct mdt_plan *plan);
void mdt_plan_forget_facts(struct mdt_plan *plan);
/* Frees what it points to. */
void mdt_plan_free(struct mdt_plan *plan);

#endif
