// SPDX-License-Identifier: GPL-2.0-or-later
/* Seeded runs of tools/testing/sim_mdts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <cmocka.h>

#include "servers/mdt/inode.h"
#include "tools/testing/servers/memory_store.h"
#include "tools/testing/sim_mdts/clients.h"
#include "tools/testing/sim_mdts/cluster.h"
#include "tools/testing/sim_mdts/history.h"

#define STORM_MS 60000
#define CALM_MS 20000

static void run_for(uint64_t ms, bool leave)
{
	for (uint64_t end = cluster.now + ms; cluster.now < end;) {
		cluster_step();
		clients_act(leave);
	}
}

static unsigned int count_keys(enum mdt_key_kind kind)
{
	struct mdt_bytes value;
	unsigned int count = 0;
	struct mdt_key key;

	for (unsigned int i = 0; i < NR_MDTS; i++) {
		struct mdt_scan *scan = mdt_scan_kind(memory_store(i), kind);

		while (mdt_scan_next(scan, &key, &value))
			count += key.major != WEFT_ROOT_INO || kind != MDT_KEY_INODE || !i;
		check(!mdt_scan_end(scan));
	}
	return count;
}

static const struct weft_dirent *dirent_in(struct mdt_bytes value)
{
	return weft_find(value.data, value.size, WEFT_REC_DIRENT, sizeof(struct weft_dirent));
}

/* Each is looked up in the history, which leaves only the trees that have it. */
static void audit_names(unsigned int index)
{
	struct mdt_scan *scan = mdt_scan_kind(memory_store(index), MDT_KEY_NAME);
	struct mdt_bytes value;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value)) {
		const struct weft_dirent *dirent = dirent_in(value);
		struct operation lookup = { .verb = LOOKUP,
					    .dir = history_object_of(key.major),
					    .name = *(char *)mdt_tail(dirent).data };

		history_call(0, &lookup);
		history_answer(0, le64_to_cpu(dirent->ino));
	}
	check(!mdt_scan_end(scan));
}

static void audit_piece(unsigned int index, const struct mdt_inode *piece)
{
	struct mdt_scan *scan =
		mdt_scan_begin(memory_store(index), MDT_KEY(NAME, mdt_ino(piece), 0),
			       MDT_KEY(NAME, mdt_ino(piece), UINT64_MAX));
	unsigned int names = 0, links = 2;
	struct mdt_bytes value;
	struct mdt_key key;

	while (mdt_scan_next(scan, &key, &value)) {
		check(mdt_holds_cookie(cluster.servers[index].mdt, piece, key.minor));
		names++;
		links += S_ISDIR(le32_to_cpu(dirent_in(value)->mode));
	}
	check(!mdt_scan_end(scan));
	check(names == le64_to_cpu(piece->stored.entries) && links == mdt_nlink(piece));
}

/* Returns how many INODE keys it has. */
static unsigned int audit_object(uint16_t object, uint16_t parent)
{
	uint64_t ino = objects[object].ino;
	struct mdt_inode *inode, *shard;

	check(!mdt_inode_get(cluster.servers[WEFT_INO_MDT(ino)].mdt, ino, &inode));
	if (!objects[object].is_dir) {
		check(mdt_nlink(inode) == tree_links(history_tree(), object));
		return 1;
	}
	check(le64_to_cpu(inode->stored.parent) == objects[parent].ino);
	audit_piece(WEFT_INO_MDT(ino), inode);
	for (unsigned int i = 1; i < mdt_nr_shards(inode); i++) {
		unsigned int index = mdt_shard_mdt(inode, i);

		check(!mdt_piece_get(cluster.servers[index].mdt, ino, &shard));
		check(mdt_mode(shard) == mdt_mode(inode));
		audit_piece(index, shard);
	}
	return mdt_nr_shards(inode) ?: 1;
}

/* The stores hold the tree that the answers have led to, and nothing else. */
static void audit(void)
{
	unsigned int keys = audit_object(ROOT, ROOT);
	const struct tree *tree;
	uint64_t inodes = 1;

	for (unsigned int i = 0; i < NR_MDTS; i++)
		audit_names(i);
	tree = history_tree();
	for (unsigned int i = 0; i < tree->count; i++) {
		unsigned int first = 0;

		while (tree->entries[first].object != tree->entries[i].object)
			first++;
		if (first == i) {
			keys += audit_object(tree->entries[i].object, tree->entries[i].dir);
			inodes++;
		}
	}
	for (unsigned int i = 0; i < NR_MDTS; i++)
		inodes -= cluster.servers[i].mdt->nr_inodes;
	check(!inodes && count_keys(MDT_KEY_INODE) == keys);
	check(count_keys(MDT_KEY_NAME) == tree->count);
	check(!count_keys(MDT_KEY_PROMISE) && !count_keys(MDT_KEY_DECISION));
	check(!count_keys(MDT_KEY_UNCOPIED) && !count_keys(MDT_KEY_VACATED));
	check(!count_keys(MDT_KEY_ORPHAN));
}

static void simulate(void)
{
	uint64_t deadline;

	cluster_begin();
	history_begin();
	clients_begin();
	run_for(STORM_MS, false);
	cluster.calm = true;
	run_for(CALM_MS / 4, false);
	for (deadline = cluster.now + CALM_MS; !clients_have_left(); run_for(1, true))
		check(cluster.now < deadline);
	run_for(CALM_MS / 4, true);
	audit();
	history_end();
	cluster_end();
}

static void changes_across_mdts_are_atomic_and_happen_once(void **state)
{
	(void)state;
	if (!run_seeds(simulate))
		return;
	printf("# %u changes with %u promises, %u crashes that lost %u writes, %u duplicates\n",
	       tally.changes, tally.promises, tally.crashes, tally.lost_writes, tally.duplicates);
	assert_true(tally.crashes && tally.lost_writes && tally.duplicates && tally.changes);
	assert_true(tally.promises && tally.fills && tally.inquiries && tally.cached_answers);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(changes_across_mdts_are_atomic_and_happen_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
