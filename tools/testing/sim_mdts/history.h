/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Checks that the operations are linearizable: each took effect at one moment between its call
 * and its answer. It keeps every tree that some such order of them would have led to.
 */
#ifndef TESTING_HISTORY_H
#define TESTING_HISTORY_H

#include <weft/wire_mdt.h>
#include <stdint.h>

#define NR_CLIENTS 5
#define MAX_ENTRIES 32
#define ROOT 1

/* Objects are numbered here, since a mkdir learns the inode's number only at its end. */
struct object {
	uint64_t ino; /* zero until then */
	bool is_dir;
	unsigned int nr_shards; /* zero: not known to be split */
	uint16_t shards[WEFT_MAX_SHARDS / 16];
};

struct entry {
	uint16_t dir, name, object;
};

struct tree {
	uint16_t count;
	struct entry entries[MAX_ENTRIES]; /* sorted */
};

enum verb {
	LOOKUP,
	PARENT,
	STAT,
	CREATE,
	LINK,
	UNLINK,
	RMDIR,
	RENAME,
	SPLIT,
	CHMOD
};

struct operation {
	enum verb verb;
	uint16_t dir, name, new_dir, new_name, object;
	uint32_t flags; /* of a RENAME */
};

extern struct object objects[];

void history_begin(void);
void history_end(void);
uint16_t history_add_object(bool is_dir);
/* Zero if none has that number. */
uint16_t history_object_of(uint64_t ino);
/* The smallest of those that are possible. */
const struct tree *history_tree(void);
/* A file's names, or for a directory two more than its subdirectories. Zero if it is gone. */
unsigned int tree_links(const struct tree *tree, uint16_t object);

void history_call(unsigned int client, const struct operation *operation);
/* @answer is an inode's number, for STAT a link count, or zero if the operation failed. */
void history_answer(unsigned int client, uint64_t answer);
/* It did nothing, for a reason that the tree does not show. */
void history_withdraw(unsigned int client);

#endif
