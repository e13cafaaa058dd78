// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/census.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/log.h"
#include "servers/mdt/inode.h"
#include "utils/common/text.h"
#include "utils/weftctl/census_objects.h"

enum reach {
	UNKNOWN,
	CLIMBING,
	SETTLED,
};

struct directory {
	uint64_t parent, entries; /* as stored */
	uint64_t named_in, counted_entries;
	char *name;
	uint32_t subdirectories;
	enum reach reach;
};

struct inode {
	uint64_t ino;
	struct directory *directory;
	uint32_t nlink, names;
	uint16_t type; /* zero if it cannot be read */
	bool wants_xattrs, has_xattrs, wants_data, has_data, is_listed_orphan;
};

/* The keys come in order: all inodes before any name. */
struct census {
	struct weftctl_findings *findings;
	struct weftctl_totals *totals;
	struct weftctl_objects objects;
	struct inode *inodes;
	size_t nr_inodes;
	uint64_t stored_count, count_seq;
};

static int compare(const void *a, const void *b)
{
	uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;

	return (first > second) - (first < second);
}

static struct inode *find_inode(const struct census *census, uint64_t ino)
{
	return census->nr_inodes ? bsearch(&ino, census->inodes, census->nr_inodes,
					   sizeof(*census->inodes), compare) :
				   NULL;
}

static struct weftctl_finding *plan(struct weftctl_finding *finding, enum weftctl_stage stage,
				    enum weft_repair_verb verb, uint64_t ino, int64_t amount)
{
	finding->stage = stage;
	finding->repair = (struct weft_repair){ .ino = cpu_to_le64(ino),
						.amount = cpu_to_le64(amount),
						.verb = cpu_to_le32(verb) };
	return finding;
}

static void plan_name(struct weftctl_finding *finding, enum weft_repair_verb verb, uint64_t ino,
		      uint64_t dir, const char *name)
{
	plan(finding, WEFTCTL_NAMES, verb, ino, 0)->repair.dir = cpu_to_le64(dir);
	finding->name = weft_must(strdup(name));
}

static void take_inode(struct census *census, uint64_t ino, const struct weft_pair *pair)
{
	const struct mdt_stored_inode *stored =
		weft_find(pair->value, pair->value_size, MDT_STORED_INODE, sizeof(*stored));
	struct inode *inode = weftctl_append(&census->inodes, &census->nr_inodes);
	uint32_t flags;

	inode->ino = ino;
	if (!stored || !weft_records_are_whole(pair->value, pair->value_size) ||
	    !mdt_stored_inode_is_sound(stored, ino)) {
		plan(weftctl_find(census->findings, "bad-inode", ino, "it cannot be read"),
		     WEFTCTL_SIZES, WEFT_REPAIR_DROP_INODE, ino, 0);
		return;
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
	}
}

/* Of two names it keeps the one in its parent. */
static void name_directory(struct census *census, struct inode *dir, struct inode *inode,
			   const char *name)
{
	struct directory *directory = inode->directory;
	bool is_extra = directory->name || inode->ino == WEFT_ROOT_INO;
	bool replaces = directory->name && dir->ino == directory->parent;

	dir->directory->subdirectories++;
	if (is_extra)
		plan_name(weftctl_find(census->findings, "extra-name", inode->ino,
				       "the directory has a second name, in inode %" PRIu64,
				       replaces ? directory->named_in : dir->ino),
			  WEFT_REPAIR_DROP_NAME, inode->ino,
			  replaces ? directory->named_in : dir->ino,
			  replaces ? directory->name : name);
	if (is_extra && !replaces)
		return;
	free(directory->name);
	directory->name = weft_must(strdup(name));
	directory->named_in = dir->ino;
}

static void take_name(struct census *census, struct inode *dir, const struct weft_dirent *dirent)
{
	char *name = weft_must(strndup(mdt_tail(dirent).data, mdt_tail(dirent).size));
	uint64_t ino = le64_to_cpu(dirent->ino);
	struct inode *inode = find_inode(census, ino);

	census->totals->names++;
	dir->directory->counted_entries++;
	if (!inode) {
		plan_name(weftctl_find(census->findings, "dangling-name", dir->ino,
				       "'%s' names inode %" PRIu64 ", which does not exist", name,
				       ino),
			  WEFT_REPAIR_DROP_NAME, ino, dir->ino, name);
	} else if (inode->type) {
		inode->names++;
		if (le32_to_cpu(dirent->mode) != inode->type)
			plan_name(weftctl_find(census->findings, "wrong-type", ino,
					       "its directory lists it with another type"),
				  WEFT_REPAIR_PUT_NAME, ino, dir->ino, name);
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
	struct inode *dir = find_inode(census, ino);
	const struct weft_dirent *dirent;

	if (!dir || !dir->directory)
		return;
	if (!weft_records_are_whole(pair->value, pair->value_size)) {
		plan(weftctl_find(census->findings, "bad-names", ino,
				  "one of its names cannot be read"),
		     WEFTCTL_SIZES, WEFT_REPAIR_DROP_NAMES, ino, key->minor);
		return;
	}
	while ((dirent = weft_read_type(&reader, WEFT_REC_DIRENT, sizeof(*dirent))))
		take_name(census, dir, dirent);
}

static void take_count(struct census *census, const struct mdt_key *key,
		       const struct weft_pair *pair)
{
	const struct mdt_stored_super *super =
		weft_find(pair->value, pair->value_size, MDT_STORED_SUPER, sizeof(*super));
	const struct mdt_stored_slot *slot =
		weft_find(pair->value, pair->value_size, MDT_STORED_SLOT, sizeof(*slot));

	if (key->kind == MDT_KEY_SUPER && super) {
		census->stored_count = le64_to_cpu(super->inodes);
		census->count_seq = le64_to_cpu(super->inodes_seq);
	} else if (slot && le64_to_cpu(slot->result.seq) > census->count_seq) {
		census->stored_count = le64_to_cpu(slot->inodes);
		census->count_seq = le64_to_cpu(slot->result.seq);
	}
}

static void take_beside(struct census *census, const struct mdt_key *key,
			const struct weft_pair *pair)
{
	struct inode *inode = find_inode(census, key->major);

	if (!inode)
		plan(weftctl_find(census->findings, "stray-record", key->major,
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

static int take_entries(void *context, struct weft_reader entries)
{
	struct census *census = context;
	const struct weft_extent *doomed;
	struct weft_pair pair;
	struct mdt_key key;
	int more;

	while ((more = weft_pair_next(&entries, &pair)) > 0) {
		if (!mdt_key_decode(pair.key, pair.key_size, &key))
			continue;
		if (key.kind == MDT_KEY_INODE) {
			/* find_inode() relies on their order. */
			if (census->nr_inodes &&
			    key.major <= census->inodes[census->nr_inodes - 1].ino)
				break;
			take_inode(census, key.major, &pair);
		} else if (key.kind == MDT_KEY_NAME) {
			take_names(census, &key, &pair);
		} else if (key.kind == MDT_KEY_SUPER || key.kind == MDT_KEY_SLOT) {
			take_count(census, &key, &pair);
		} else if (key.kind == MDT_KEY_DESTROY) {
			doomed = weft_find(pair.value, pair.value_size, WEFT_REC_EXTENT,
					   sizeof(*doomed));
			if (doomed)
				weftctl_objects_claim(&census->objects,
						      WEFT_TARGET(WEFT_OST, key.major),
						      &doomed->object, false);
		} else if (key.kind == MDT_KEY_MIGRATION) {
			take_migration(census, key.major, &pair);
		} else if (key.kind == MDT_KEY_XATTRS || key.kind == MDT_KEY_BYTES ||
			   key.kind == MDT_KEY_ORPHAN) {
			take_beside(census, &key, &pair);
		}
	}
	weftctl_progress("reading the MDT: %zu inodes, %" PRIu64 " names", census->nr_inodes,
			 census->totals->names);
	return more ? weft_fail(-EPROTO, "the MDT's answer makes no sense") : 0;
}

static struct inode *holder_of(const struct census *census, const struct inode *dir)
{
	return dir->directory->name ? find_inode(census, dir->directory->named_in) : NULL;
}

static void look_for_loop(struct census *census, struct inode *start)
{
	struct inode *dir;

	for (dir = start; dir && dir->directory->reach == UNKNOWN; dir = holder_of(census, dir))
		dir->directory->reach = CLIMBING;
	if (dir && dir->directory->reach == CLIMBING)
		plan_name(weftctl_find(census->findings, "loop", dir->ino,
				       "the directory lies below itself"),
			  WEFT_REPAIR_DROP_NAME, dir->ino, dir->directory->named_in,
			  dir->directory->name);
	for (dir = start; dir && dir->directory->reach == CLIMBING; dir = holder_of(census, dir))
		dir->directory->reach = SETTLED;
}

static void judge_directory(struct census *census, struct inode *dir)
{
	const struct directory *directory = dir->directory;

	if (directory->entries != directory->counted_entries)
		plan(weftctl_find(census->findings, "entry-count", dir->ino,
				  "it counts %" PRIu64 " entries, and has %" PRIu64,
				  directory->entries, directory->counted_entries),
		     WEFTCTL_SIZES, WEFT_REPAIR_ENTRIES, dir->ino,
		     directory->counted_entries - directory->entries);
	if (directory->name && directory->parent != directory->named_in)
		plan(weftctl_find(census->findings, "wrong-parent", dir->ino,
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
		plan(weftctl_find(census->findings, "orphan", ino, "it has no name"), WEFTCTL_HOMES,
		     WEFT_REPAIR_PUT_NAME, ino, 0);
	else if (named && inode->nlink != links)
		plan(weftctl_find(census->findings, "link-count", ino,
				  "it counts %u links, and has %" PRIu64, inode->nlink, links),
		     WEFTCTL_COUNTS, WEFT_REPAIR_LINKS, ino, links - inode->nlink);
	else if (inode->is_listed_orphan == named)
		plan(weftctl_find(census->findings, "removal-list", ino,
				  named ? "it is wrongly listed for removal" :
					  "it was removed, but its space never comes back"),
		     WEFTCTL_COUNTS, WEFT_REPAIR_ORPHAN, ino, 0);
}

static void judge_beside(struct census *census, uint64_t ino, bool wanted, bool found,
			 enum weft_repair_verb verb)
{
	bool data = verb == WEFT_REPAIR_DATA;

	if (wanted && !found)
		plan(weftctl_find(census->findings, data ? "lost-data" : "lost-xattrs", ino,
				  data ? "its data is missing from the MDT" :
					 "its extended attributes are missing"),
		     WEFTCTL_LOSSES, verb, ino, 0);
	else if (found && !wanted)
		plan(weftctl_find(census->findings, "stray-record", ino,
				  "it does not know of its %s",
				  data ? "data in the MDT" : "extended attributes"),
		     WEFTCTL_COUNTS, verb, ino, 0);
}

static void judge(struct census *census)
{
	for (struct inode *inode = census->inodes; inode < census->inodes + census->nr_inodes;
	     inode++) {
		if (!inode->type)
			continue;
		if (inode->directory)
			judge_directory(census, inode);
		judge_links(census, inode);
		judge_beside(census, inode->ino, inode->wants_xattrs, inode->has_xattrs,
			     WEFT_REPAIR_XATTRS);
		judge_beside(census, inode->ino, inode->wants_data, inode->has_data,
			     WEFT_REPAIR_DATA);
	}
	if (census->stored_count != census->nr_inodes)
		plan(weftctl_find(census->findings, "inode-count", 0,
				  "the MDT counts %" PRIu64 " inodes, and has %zu",
				  census->stored_count, census->nr_inodes),
		     WEFTCTL_COUNTS, WEFT_REPAIR_INODES, 0,
		     census->nr_inodes - census->stored_count);
}

int weftctl_take_census(struct weftctl_admin *admin, struct weftctl_findings *findings,
			struct weftctl_totals *totals)
{
	struct census census = { findings, totals,
				 .objects = { .admin = admin, .findings = findings } };
	int error;

	*totals = (struct weftctl_totals){ 0 };
	error = weftctl_objects_list(&census.objects) ?:
			weftctl_walk_entries(admin, WEFTCTL_MDT, "", WEFT_DUMP_KEYS_ONLY,
					     take_entries, &census);
	if (!error) {
		judge(&census);
		error = weftctl_objects_judge(&census.objects);
	}
	totals->inodes = census.nr_inodes;
	totals->objects = census.objects.nr_listed;
	for (size_t i = 0; i < census.nr_inodes; i++) {
		if (census.inodes[i].directory)
			free(census.inodes[i].directory->name);
		free(census.inodes[i].directory);
	}
	free(census.inodes);
	free(census.objects.listed);
	free(census.objects.unlisted);
	return error;
}
