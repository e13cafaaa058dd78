// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/census.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/log.h"
#include "servers/mdt/directory.h"
#include "servers/mdt/inode.h"
#include "utils/common/text.h"
#include "utils/weftctl/census_objects.h"
#include "utils/weftctl/snapshots.h"

enum reach {
	UNKNOWN,
	CLIMBING,
	SETTLED,
};

/* Or a shard of one, which counts only the names that it holds. */
struct directory {
	uint64_t parent, entries; /* as stored */
	struct mdt_bytes split; /* all of its stored value, if it is split */
	uint64_t named_in, counted_entries;
	char *name;
	uint32_t subdirectories;
	uint16_t named_on; /* an MDT */
	enum reach reach;
};

struct inode {
	uint64_t ino;
	struct directory *directory;
	uint32_t nlink, names;
	uint16_t type; /* zero if it cannot be read, or is only promised */
	bool wants_xattrs, has_xattrs, wants_data, has_data, is_listed_orphan;
};

/* In the order of their numbers. */
struct inodes {
	struct inode *items;
	size_t count;
};

struct tally {
	struct inodes shards;
	uint64_t inodes, stored_count, count_seq;
};

/* It reads the inodes of all MDTs, then their promises, and then what refers to inodes. */
struct census {
	struct weftctl_admin *admin;
	struct weftctl_findings *findings;
	struct weftctl_totals *totals;
	struct weftctl_objects objects;
	struct inodes inodes;
	struct tally *tallies; /* for each MDT */

	/* What is being read or judged. */
	const struct pass *pass;
	unsigned int mdt;
	struct tally *tally;
};

struct pass {
	char first[2];
	unsigned char last; /* kind of key; zero: to the end */
	int (*take)(struct census *census, const struct mdt_key *key, const struct weft_pair *pair);
};

#define for_each_inode(each, inodes) \
	for (struct inode *each = (inodes)->items; each < (inodes)->items + (inodes)->count; each++)

static int compare(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

static struct inode *find_in(const struct inodes *inodes, uint64_t ino)
{
	return inodes->count ? bsearch(&ino, inodes->items, inodes->count, sizeof(*inodes->items),
				       compare) :
			       NULL;
}

static bool is_far(const struct census *census, uint64_t ino)
{
	return WEFT_INO_MDT(ino) != census->mdt;
}

/* The inode or the shard of that number that the current MDT stores. */
static struct inode *find_here(const struct census *census, uint64_t ino)
{
	return find_in(is_far(census, ino) ? &census->tally->shards : &census->inodes, ino);
}

static void turn_to(struct census *census, size_t which)
{
	census->mdt = census->admin->mdts[which];
	census->tally = &census->tallies[which];
}

static const struct weft_directory *split_of(const struct inode *dir)
{
	return dir && dir->type && dir->directory ? mdt_directory_in(dir->directory->split) : NULL;
}

static bool is_listed_shard(const struct census *census, const struct inode *shard)
{
	const struct inode *home = find_in(&census->inodes, shard->ino);
	const struct weft_directory *split = split_of(home);

	for (unsigned int i = 1; split && home->nlink && i < mdt_directory_shards(split); i++)
		if (mdt_directory_mdt(split, i) == census->mdt)
			return true;
	return false;
}

/* For what would be in order if the home of @ino had it. */
static struct weftctl_finding *missing(const struct census *census, uint64_t ino,
				       struct weftctl_finding *finding)
{
	return weftctl_finding_rests_on(finding, census->admin, weftctl_home(ino));
}

/* For the current MDT. */
static struct weftctl_finding *plan(const struct census *census, struct weftctl_finding *finding,
				    enum weftctl_stage stage, enum weft_repair_verb verb,
				    uint64_t ino, int64_t amount)
{
	finding->stage = stage;
	finding->mdt = WEFT_TARGET(WEFT_MDT, census->mdt);
	finding->repair = (struct weft_repair){ .ino = cpu_to_le64(ino),
						.amount = cpu_to_le64(amount),
						.verb = cpu_to_le32(verb) };
	return finding;
}

static struct weftctl_finding *plan_name(const struct census *census,
					 struct weftctl_finding *finding,
					 enum weft_repair_verb verb, uint64_t ino, uint64_t dir,
					 const char *name)
{
	plan(census, finding, WEFTCTL_NAMES, verb, ino, 0)->repair.dir = cpu_to_le64(dir);
	finding->tail = weft_must(strdup(name));
	finding->tail_size = strlen(name);
	return finding;
}

static void plan_to_unname(const struct census *census, struct weftctl_finding *finding,
			   const struct inode *dir)
{
	plan_name(census, finding, WEFT_REPAIR_DROP_NAME, dir->ino, dir->directory->named_in,
		  dir->directory->name);
	finding->mdt = WEFT_TARGET(WEFT_MDT, dir->directory->named_on);
}

static int take_inode(struct census *census, uint64_t ino, const struct weft_pair *pair)
{
	const struct mdt_stored_inode *stored =
		weft_find(pair->value, pair->value_size, MDT_STORED_INODE, sizeof(*stored));
	const struct weft_directory *more =
		weft_find(pair->value, pair->value_size, WEFT_REC_DIRECTORY, sizeof(*more));
	struct inodes *inodes = is_far(census, ino) ? &census->tally->shards : &census->inodes;
	struct inode *inode;
	uint32_t flags;

	/* Each MDT has a copy of the root, without names. */
	if (ino == WEFT_ROOT_INO && census->mdt)
		return 0;
	if (inodes->count && ino <= inodes->items[inodes->count - 1].ino)
		return -EPROTO;
	inode = weftctl_append(&inodes->items, &inodes->count);
	inode->ino = ino;
	census->tally->inodes += !is_far(census, ino);
	if (!stored || !weft_records_are_whole(pair->value, pair->value_size) ||
	    !mdt_stored_inode_is_sound(stored, ino) ||
	    (more && !(S_ISDIR(le32_to_cpu(stored->attr.mode)) && mdt_directory_is_sound(more))) ||
	    (!more && is_far(census, ino))) {
		plan(census,
		     weftctl_find(census->findings, "bad-inode", ino, "%s cannot be read",
				  is_far(census, ino) ? "one of its shards" : "it"),
		     WEFTCTL_SIZES, WEFT_REPAIR_DROP_INODE, ino, 0);
		return 0;
	}
	flags = le32_to_cpu(stored->attr.flags);
	inode->type = le32_to_cpu(stored->attr.mode) & S_IFMT;
	inode->nlink = le32_to_cpu(stored->attr.nlink);
	inode->wants_xattrs = flags & WEFT_ATTR_HAS_XATTRS;
	inode->wants_data = flags & WEFT_ATTR_INLINE && stored->attr.blocks;
	if (S_ISREG(inode->type))
		weftctl_objects_claim_layout(&census->objects, ino, mdt_tail(stored).data,
					     mdt_tail(stored).size);
	if (S_ISDIR(inode->type)) {
		inode->directory = weft_alloc(sizeof(*inode->directory));
		inode->directory->parent = le64_to_cpu(stored->parent);
		inode->directory->entries = le64_to_cpu(stored->entries);
		if (more && mdt_directory_shards(more))
			inode->directory->split = mdt_bytes_copy(
				(struct mdt_bytes){ (void *)pair->value, pair->value_size });
	}
	return 0;
}

/* Of two names it keeps the one in its parent. */
static void name_directory(struct census *census, struct inode *dir, struct inode *inode,
			   const char *name)
{
	struct directory *directory = inode->directory;
	bool is_extra = directory->name || inode->ino == WEFT_ROOT_INO;
	bool replaces = directory->name && dir->ino == directory->parent;
	struct weftctl_finding *finding;

	dir->directory->subdirectories++;
	if (is_extra) {
		finding = weftctl_find(census->findings, "extra-name", inode->ino,
				       "the directory has a second name, in inode %" PRIu64,
				       replaces ? directory->named_in : dir->ino);
		if (!replaces) {
			plan_name(census, finding, WEFT_REPAIR_DROP_NAME, inode->ino, dir->ino,
				  name);
			return;
		}
		plan_to_unname(census, finding, inode);
	}
	free(directory->name);
	directory->name = weft_must(strdup(name));
	directory->named_in = dir->ino;
	directory->named_on = census->mdt;
}

static void take_name(struct census *census, struct inode *dir, const struct weft_dirent *dirent)
{
	char *name = weft_must(strndup(mdt_tail(dirent).data, mdt_tail(dirent).size));
	uint64_t ino = le64_to_cpu(dirent->ino);
	struct inode *inode = find_in(&census->inodes, ino);

	census->totals->names++;
	dir->directory->counted_entries++;
	if (is_far(census, dir->ino) && !is_listed_shard(census, dir) && inode) {
		/* Until the loss of the name is accepted, its inode is no orphan. */
		inode->names++;
		plan_name(census,
			  missing(census, dir->ino,
				  weftctl_find(census->findings, "stray-name", dir->ino,
					       "'%s' is in a shard that it does not have", name)),
			  WEFT_REPAIR_DROP_NAME, ino, dir->ino, name)
			->stage = WEFTCTL_LOSSES;
	} else if (!inode) {
		plan_name(census,
			  missing(census, ino,
				  weftctl_find(census->findings, "dangling-name", dir->ino,
					       "'%s' names inode %" PRIu64 ", which does not exist",
					       name, ino)),
			  WEFT_REPAIR_DROP_NAME, ino, dir->ino, name);
	} else if (inode->type) {
		inode->names++;
		if (le32_to_cpu(dirent->mode) != inode->type)
			plan_name(census,
				  weftctl_find(census->findings, "wrong-type", ino,
					       "its directory lists it with another type"),
				  WEFT_REPAIR_PUT_NAME, ino, dir->ino, name)
				->repair.amount = cpu_to_le64(inode->type);
		if (inode->directory)
			name_directory(census, dir, inode, name);
	}
	free(name);
}

/* Names in a directory that is gone can never be reached, and what they named is an orphan. */
static void take_names(struct census *census, const struct mdt_key *key,
		       const struct weft_pair *pair)
{
	uint64_t ino = key->major;
	struct weft_reader reader = weft_reader(pair->value, pair->value_size);
	struct inode *dir = find_here(census, ino);
	const struct weft_directory *split = split_of(dir);
	const struct weft_dirent *dirent;

	if (!dir || !dir->type || !dir->directory)
		return;
	/* After a split, the home takes a while to delete those that have moved. */
	if (split &&
	    mdt_directory_mdt(split, weft_shard_of(MIN(key->minor, WEFT_LAST_COOKIE),
						   mdt_directory_shards(split))) != census->mdt)
		return;
	if (!weft_records_are_whole(pair->value, pair->value_size)) {
		plan(census,
		     weftctl_find(census->findings, "bad-names", ino,
				  "one of its names cannot be read"),
		     WEFTCTL_SIZES, WEFT_REPAIR_DROP_NAMES, ino, key->minor);
		return;
	}
	while ((dirent = weft_read_type(&reader, WEFT_REC_DIRENT, sizeof(*dirent))))
		take_name(census, dir, dirent);
}

static void take_count(struct tally *tally, const struct mdt_key *key, const struct weft_pair *pair)
{
	const struct mdt_stored_super *super =
		weft_find(pair->value, pair->value_size, MDT_STORED_SUPER, sizeof(*super));
	const struct mdt_stored_slot *slot =
		weft_find(pair->value, pair->value_size, MDT_STORED_SLOT, sizeof(*slot));

	if (key->kind == MDT_KEY_SUPER && super) {
		tally->stored_count = le64_to_cpu(super->inodes);
		tally->count_seq = le64_to_cpu(super->inodes_seq);
	} else if (slot && le64_to_cpu(slot->result.seq) > tally->count_seq) {
		tally->stored_count = le64_to_cpu(slot->inodes);
		tally->count_seq = le64_to_cpu(slot->result.seq);
	}
}

static void take_beside(struct census *census, const struct mdt_key *key,
			const struct weft_pair *pair)
{
	struct inode *inode = find_here(census, key->major);

	if (!inode)
		plan(census,
		     weftctl_find(census->findings, "stray-record", key->major,
				  "it does not exist, but has a record of kind %c", key->kind),
		     WEFTCTL_COUNTS,
		     key->kind == MDT_KEY_XATTRS ? WEFT_REPAIR_XATTRS :
		     key->kind == MDT_KEY_BYTES	 ? WEFT_REPAIR_DATA :
						   WEFT_REPAIR_ORPHAN,
		     key->major, 0);
	else if (key->kind == MDT_KEY_XATTRS)
		inode->has_xattrs = weft_records_are_whole(pair->value, pair->value_size);
	else if (key->kind == MDT_KEY_BYTES)
		inode->has_data = true;
	else
		inode->is_listed_orphan = true;
}

static void take_migration(struct census *census, uint64_t ino, const struct weft_pair *pair)
{
	const struct mdt_stored_migration *stored =
		weft_find(pair->value, pair->value_size, MDT_STORED_MIGRATION, sizeof(*stored));

	if (stored)
		weftctl_objects_claim_layout(&census->objects, ino,
					     weft_record_tail(weft_record_of(stored)),
					     weft_record_tail_size(weft_record_of(stored)));
}

static int take_early(struct census *census, const struct mdt_key *key,
		      const struct weft_pair *pair)
{
	const struct weft_extent *doomed;

	if (key->kind == MDT_KEY_INODE)
		return take_inode(census, key->major, pair);
	if (key->kind == MDT_KEY_SUPER) {
		take_count(census->tally, key, pair);
	} else if (key->kind == MDT_KEY_DESTROY) {
		doomed = weft_find(pair->value, pair->value_size, WEFT_REC_EXTENT, sizeof(*doomed));
		if (doomed)
			weftctl_objects_claim(&census->objects, WEFT_TARGET(WEFT_OST, key->major),
					      &doomed->object, false);
	}
	return 0;
}

/* A new directory or shard is stored before the change is decided. No other step is. */
static int take_promise(struct census *census, const struct mdt_key *key,
			const struct weft_pair *pair)
{
	const struct weft_step *step =
		weft_find(pair->value, pair->value_size, WEFT_REC_STEP, sizeof(*step));
	struct inode *unborn = step ? find_here(census, le64_to_cpu(step->ino)) : NULL;

	if (key->kind == MDT_KEY_PROMISE && unborn && le32_to_cpu(step->kind) == WEFT_STEP_BIRTH)
		unborn->type = 0;
	return 0;
}

static int take_late(struct census *census, const struct mdt_key *key, const struct weft_pair *pair)
{
	if (key->kind == MDT_KEY_NAME)
		take_names(census, key, pair);
	else if (key->kind == MDT_KEY_SLOT)
		take_count(census->tally, key, pair);
	else if (key->kind == MDT_KEY_MIGRATION)
		take_migration(census, key->major, pair);
	else if (key->kind == MDT_KEY_XATTRS || key->kind == MDT_KEY_BYTES ||
		 key->kind == MDT_KEY_ORPHAN)
		take_beside(census, key, pair);
	return 0;
}

/* BYTES are in the second family, and so come after all other kinds. */
static const struct pass passes[] = {
	{ "", MDT_KEY_INODE, take_early },
	{ { MDT_KEY_PROMISE }, MDT_KEY_PROMISE, take_promise },
	{ { MDT_KEY_MIGRATION }, 0, take_late },
};

static int take_entries(void *context, struct weft_reader entries)
{
	struct census *census = context;
	const struct pass *pass = census->pass;
	struct weft_pair pair;
	struct mdt_key key;
	int more;

	while ((more = weft_pair_next(&entries, &pair)) > 0) {
		if (pass->last && (pair.family || (unsigned char)*pair.key > pass->last))
			return 1;
		if (mdt_key_decode(pair.key, pair.key_size, &key) &&
		    pass->take(census, &key, &pair))
			break;
	}
	weftctl_progress("reading MDT%u: %zu inodes, %" PRIu64 " names", census->mdt,
			 census->inodes.count, census->totals->names);
	return more ? weft_fail(-EPROTO, "MDT%u: its answer makes no sense", census->mdt) : 0;
}

static int read_mdts(struct census *census)
{
	struct weftctl_snapshots snapshots;
	int error = weftctl_snapshots_take(&snapshots, census->admin);

	for (census->pass = passes; census->pass < passes + ARRAY_SIZE(passes); census->pass++) {
		for (size_t i = 0; !error && i < census->admin->nr_mdts; i++) {
			turn_to(census, i);
			error = weftctl_snapshots_walk(&snapshots, i, census->pass->first,
						       WEFT_DUMP_KEYS_ONLY, take_entries, census);
		}
	}
	weftctl_snapshots_release(&snapshots);
	return error;
}

static struct inode *holder_of(const struct census *census, const struct inode *dir)
{
	return dir->directory->name ? find_in(&census->inodes, dir->directory->named_in) : NULL;
}

static void look_for_loop(struct census *census, struct inode *start)
{
	struct inode *dir;

	for (dir = start; dir && dir->directory->reach == UNKNOWN; dir = holder_of(census, dir))
		dir->directory->reach = CLIMBING;
	if (dir && dir->directory->reach == CLIMBING)
		plan_to_unname(census,
			       weftctl_find(census->findings, "loop", dir->ino,
					    "the directory lies below itself"),
			       dir);
	for (dir = start; dir && dir->directory->reach == CLIMBING; dir = holder_of(census, dir))
		dir->directory->reach = SETTLED;
}

static void judge_entries(struct census *census, const struct inode *dir)
{
	const struct directory *directory = dir->directory;

	if (directory->entries != directory->counted_entries)
		plan(census,
		     weftctl_find(census->findings, "entry-count", dir->ino,
				  "%s counts %" PRIu64 " entries, and has %" PRIu64,
				  directory->split.size ? "a shard" : "it", directory->entries,
				  directory->counted_entries),
		     WEFTCTL_SIZES, WEFT_REPAIR_ENTRIES, dir->ino,
		     directory->counted_entries - directory->entries);
}

static void judge_shard(struct census *census, const struct inode *shard)
{
	uint64_t links = 2 + shard->directory->subdirectories;

	judge_entries(census, shard);
	if (!is_listed_shard(census, shard))
		plan(census,
		     missing(census, shard->ino,
			     weftctl_find(census->findings, "stray-shard", shard->ino,
					  "it does not know of its shard on MDT%u", census->mdt)),
		     shard->directory->counted_entries ? WEFTCTL_LOSSES : WEFTCTL_COUNTS,
		     WEFT_REPAIR_DROP_INODE, shard->ino, 0);
	else if (shard->nlink != links)
		plan(census,
		     weftctl_find(census->findings, "link-count", shard->ino,
				  "its shard on MDT%u counts %u links, and has %" PRIu64,
				  census->mdt, shard->nlink, links),
		     WEFTCTL_COUNTS, WEFT_REPAIR_LINKS, shard->ino, links - shard->nlink);
}

static void look_for_shard(struct census *census, const struct inode *dir, unsigned int mdt)
{
	size_t which = weftctl_which_mdt(census->admin, WEFT_TARGET(WEFT_MDT, mdt));
	struct weftctl_finding *finding;

	if (which < census->admin->nr_mdts && find_in(&census->tallies[which].shards, dir->ino))
		return;
	finding = weftctl_find(census->findings, "lost-shard", dir->ino,
			       "its shard on MDT%u is missing", mdt);
	plan(census, finding, WEFTCTL_SIZES, WEFT_REPAIR_SHARD, dir->ino, 0);
	finding->repair.dir = cpu_to_le64(dir->directory->parent);
	finding->mdt = WEFT_TARGET(WEFT_MDT, mdt);
	weftctl_finding_rests_on(finding, census->admin, finding->mdt);
	finding->tail_size = dir->directory->split.size;
	finding->tail = weft_memdup(dir->directory->split.data, finding->tail_size);
}

static void judge_directory(struct census *census, struct inode *dir)
{
	const struct weft_directory *split = split_of(dir);
	const struct directory *directory = dir->directory;

	judge_entries(census, dir);
	for (unsigned int i = 1; split && dir->nlink && i < mdt_directory_shards(split); i++)
		look_for_shard(census, dir, mdt_directory_mdt(split, i));
	if (directory->name && directory->parent != directory->named_in)
		plan(census,
		     weftctl_find(census->findings, "wrong-parent", dir->ino,
				  "its parent is given as inode %" PRIu64, directory->parent),
		     WEFTCTL_COUNTS, WEFT_REPAIR_PARENT, dir->ino, 0)
			->repair.dir = cpu_to_le64(directory->named_in);
	look_for_loop(census, dir);
}

static void judge_links(struct census *census, const struct inode *inode)
{
	bool named = inode->names || inode->ino == WEFT_ROOT_INO;
	uint64_t links = inode->directory ? 2 + inode->directory->subdirectories : inode->names;
	uint64_t ino = inode->ino;

	if (!named && (inode->nlink || (inode->directory && inode->directory->counted_entries)))
		plan(census, weftctl_find(census->findings, "orphan", ino, "it has no name"),
		     WEFTCTL_HOMES, WEFT_REPAIR_PUT_NAME, ino, inode->type);
	else if (named && inode->nlink != links)
		plan(census,
		     weftctl_find(census->findings, "link-count", ino,
				  "it counts %u links, and has %" PRIu64, inode->nlink, links),
		     WEFTCTL_COUNTS, WEFT_REPAIR_LINKS, ino, links - inode->nlink);
	else if (inode->is_listed_orphan == named)
		plan(census,
		     weftctl_find(census->findings, "removal-list", ino,
				  named ? "it is wrongly listed for removal" :
					  "it was removed, but its space never comes back"),
		     WEFTCTL_COUNTS, WEFT_REPAIR_ORPHAN, ino, 0);
}

static void judge_beside(struct census *census, uint64_t ino, bool wanted, bool found,
			 enum weft_repair_verb verb)
{
	bool data = verb == WEFT_REPAIR_DATA;

	if (wanted && !found)
		plan(census,
		     weftctl_find(census->findings, data ? "lost-data" : "lost-xattrs", ino,
				  data ? "its data is missing from the MDT" :
					 "its extended attributes are missing"),
		     WEFTCTL_LOSSES, verb, ino, 0);
	else if (found && !wanted)
		plan(census,
		     weftctl_find(census->findings, "stray-record", ino,
				  "it does not know of its %s",
				  data ? "data in the MDT" : "extended attributes"),
		     WEFTCTL_COUNTS, verb, ino, 0);
}

static void judge_inode(struct census *census, struct inode *inode)
{
	if (inode->directory)
		judge_directory(census, inode);
	judge_links(census, inode);
	judge_beside(census, inode->ino, inode->wants_xattrs, inode->has_xattrs,
		     WEFT_REPAIR_XATTRS);
	judge_beside(census, inode->ino, inode->wants_data, inode->has_data, WEFT_REPAIR_DATA);
}

static void judge_tally(struct census *census)
{
	const struct tally *tally = census->tally;
	char name[WEFT_TARGET_NAME_SIZE];

	for_each_inode(shard, &tally->shards)
		if (shard->type)
			judge_shard(census, shard);
	if (tally->stored_count != tally->inodes)
		plan(census,
		     weftctl_find(census->findings, "inode-count", 0,
				  "%s counts %" PRIu64 " inodes, and has %" PRIu64,
				  weftctl_mdt_name(census->admin,
						   WEFT_TARGET(WEFT_MDT, census->mdt), name),
				  tally->stored_count, tally->inodes),
		     WEFTCTL_COUNTS, WEFT_REPAIR_INODES, 0, tally->inodes - tally->stored_count);
}

static void judge(struct census *census)
{
	for_each_inode(inode, &census->inodes) {
		census->mdt = WEFT_INO_MDT(inode->ino);
		if (inode->type)
			judge_inode(census, inode);
	}
	for (size_t i = 0; i < census->admin->nr_mdts; i++) {
		turn_to(census, i);
		judge_tally(census);
	}
}

static void free_inodes(struct inodes *inodes)
{
	for_each_inode(inode, inodes) {
		if (inode->directory) {
			free(inode->directory->name);
			free(inode->directory->split.data);
		}
		free(inode->directory);
	}
	free(inodes->items);
}

int weftctl_take_census(struct weftctl_admin *admin, struct weftctl_findings *findings,
			struct weftctl_totals *totals)
{
	struct census census = { admin, findings, totals,
				 .objects = { .admin = admin, .findings = findings },
				 .tallies = weft_alloc(admin->nr_mdts * sizeof(struct tally)) };
	int error;

	*totals = (struct weftctl_totals){ 0 };
	error = weftctl_objects_list(&census.objects) ?: read_mdts(&census);
	if (!error) {
		judge(&census);
		error = weftctl_objects_judge(&census.objects);
	}
	totals->inodes = census.inodes.count;
	totals->objects = census.objects.nr_listed;
	free_inodes(&census.inodes);
	for (size_t i = 0; i < admin->nr_mdts; i++)
		free_inodes(&census.tallies[i].shards);
	free(census.tallies);
	free(census.objects.listed);
	free(census.objects.unlisted);
	return error;
}
