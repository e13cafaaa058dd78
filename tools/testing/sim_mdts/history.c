// SPDX-License-Identifier: GPL-2.0-or-later
#include "tools/testing/sim_mdts/history.h"

#include <stdlib.h>

#include "servers/common/base.h"
#include "tools/testing/sim_mdts/cluster.h"

#define MAX_OBJECTS 8192
#define FAILED 0xffff

struct guess {
	uint16_t outcomes[NR_CLIENTS]; /* zero: that client's operation has yet to take effect */
	struct tree tree;
};

struct guesses {
	struct guess *at;
	size_t count;
};

struct object objects[MAX_OBJECTS];

static uint16_t nr_objects;
static const struct operation *pending[NR_CLIENTS];
static struct guesses guesses;

static void add_guess(struct guesses *set, const struct guess *guess)
{
	for (size_t i = 0; i < set->count; i++)
		if (!memcmp(&set->at[i], guess, sizeof(*guess)))
			return;
	if (!(set->count & (set->count - 1)))
		set->at = weft_realloc(set->at, 2 * set->count + 1, sizeof(*guess));
	set->at[set->count++] = *guess;
}

void history_begin(void)
{
	objects[ROOT] = (struct object){ .ino = WEFT_ROOT_INO, .is_dir = true };
	nr_objects = ROOT + 1;
	add_guess(&guesses, &(struct guess){ 0 });
}

void history_end(void)
{
	free(guesses.at);
	guesses = (struct guesses){ 0 };
}

uint16_t history_add_object(bool is_dir)
{
	check(nr_objects < MAX_OBJECTS);
	objects[nr_objects] = (struct object){ .is_dir = is_dir };
	return nr_objects++;
}

const struct tree *history_tree(void)
{
	const struct tree *tree = &guesses.at[0].tree;

	for (size_t i = 1; i < guesses.count; i++)
		if (guesses.at[i].tree.count < tree->count)
			tree = &guesses.at[i].tree;
	return tree;
}

static uint16_t lookup(const struct tree *tree, uint16_t dir, uint16_t name)
{
	for (unsigned int i = 0; i < tree->count; i++)
		if (tree->entries[i].dir == dir && tree->entries[i].name == name)
			return tree->entries[i].object;
	return 0;
}

static uint16_t parent_of(const struct tree *tree, uint16_t object)
{
	for (unsigned int i = 0; i < tree->count; i++)
		if (tree->entries[i].object == object)
			return tree->entries[i].dir;
	return 0;
}

static bool is_alive(const struct tree *tree, uint16_t object)
{
	return object == ROOT || parent_of(tree, object);
}

static bool is_empty(const struct tree *tree, uint16_t dir)
{
	for (unsigned int i = 0; i < tree->count; i++)
		if (tree->entries[i].dir == dir)
			return false;
	return true;
}

static bool lies_in(const struct tree *tree, uint16_t dir, uint16_t top)
{
	while (dir && dir != top)
		dir = parent_of(tree, dir);
	return dir;
}

unsigned int tree_links(const struct tree *tree, uint16_t object)
{
	unsigned int count = objects[object].is_dir ? 2 : 0;

	for (const struct entry *at = tree->entries; at < tree->entries + tree->count; at++)
		count += objects[at->object].is_dir ? at->dir == object : at->object == object;
	return is_alive(tree, object) ? count : 0;
}

static void set_name(struct tree *tree, uint16_t dir, uint16_t name, uint16_t object)
{
	struct entry entry = { dir, name, object };
	struct tree old = *tree;

	*tree = (struct tree){ 0 };
	for (const struct entry *at = old.entries; at < old.entries + old.count; at++) {
		if (entry.object && memcmp(&entry, at, sizeof(entry)) < 0) {
			tree->entries[tree->count++] = entry;
			entry.object = 0;
		}
		if (at->dir != dir || at->name != name)
			tree->entries[tree->count++] = *at;
	}
	if (entry.object)
		tree->entries[tree->count++] = entry;
}

static uint16_t move(struct tree *tree, const struct operation *rename, uint16_t moved)
{
	uint16_t other = lookup(tree, rename->new_dir, rename->new_name);
	bool exchange = rename->flags & WEFT_RENAME_EXCHANGE;

	if (!moved || !is_alive(tree, rename->new_dir) ||
	    (other ? rename->flags & WEFT_RENAME_NOREPLACE : exchange))
		return 0;
	if (moved == other)
		return moved;
	if (lies_in(tree, rename->new_dir, moved) ||
	    (exchange && lies_in(tree, rename->dir, other)))
		return 0;
	if (other && !exchange &&
	    (objects[other].is_dir != objects[moved].is_dir || !is_empty(tree, other)))
		return 0;
	set_name(tree, rename->dir, rename->name, exchange ? other : 0);
	set_name(tree, rename->new_dir, rename->new_name, moved);
	return moved;
}

/* Returns an object, a link count, or zero for a failure. */
static uint16_t apply(struct tree *tree, const struct operation *operation)
{
	uint16_t found = lookup(tree, operation->dir, operation->name);

	switch (operation->verb) {
	case LOOKUP:
		return found;
	case PARENT:
		return parent_of(tree, operation->dir);
	case STAT:
		return tree_links(tree, operation->object);
	case CREATE:
	case LINK:
		if (found || !is_alive(tree, operation->dir) ||
		    (operation->verb == LINK && !is_alive(tree, operation->object)))
			return 0;
		set_name(tree, operation->dir, operation->name, operation->object);
		return operation->object;
	case UNLINK:
	case RMDIR:
		if (!found || objects[found].is_dir != (operation->verb == RMDIR) ||
		    !is_empty(tree, found))
			return 0;
		set_name(tree, operation->dir, operation->name, 0);
		return found;
	case RENAME:
		return move(tree, operation, found);
	default:
		return 0;
	}
}

void history_call(unsigned int client, const struct operation *operation)
{
	pending[client] = operation;
}

uint16_t history_object_of(uint64_t ino)
{
	for (unsigned int object = ROOT; object < nr_objects; object++)
		if (objects[object].ino == ino)
			return object;
	return 0;
}

static bool agrees(enum verb verb, uint16_t outcome, uint64_t answer)
{
	if (outcome == FAILED || !answer)
		return outcome == FAILED && !answer;
	if (verb == STAT)
		return outcome == answer;
	return objects[outcome].ino ? objects[outcome].ino == answer : !history_object_of(answer);
}

static void conclude(unsigned int client, struct guesses possible)
{
	check(possible.count);
	free(guesses.at);
	guesses = possible;
	pending[client] = NULL;
}

void history_answer(unsigned int client, uint64_t answer)
{
	struct guesses possible = { 0 };

	for (size_t i = 0; i < guesses.count; i++) {
		struct guess guess = guesses.at[i];
		uint16_t outcome = guess.outcomes[client];

		for (unsigned int other = 0; !outcome && other < NR_CLIENTS; other++) {
			struct guess next = guess;

			if (!pending[other] || next.outcomes[other])
				continue;
			next.outcomes[other] = apply(&next.tree, pending[other]) ?: FAILED;
			add_guess(&guesses, &next);
		}
		guess.outcomes[client] = 0;
		if (outcome && agrees(pending[client]->verb, outcome, answer))
			add_guess(&possible, &guess);
	}
	conclude(client, possible);
}

void history_withdraw(unsigned int client)
{
	struct guesses possible = { 0 };

	for (size_t i = 0; i < guesses.count; i++)
		if (!guesses.at[i].outcomes[client])
			add_guess(&possible, &guesses.at[i]);
	conclude(client, possible);
}
