// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/restore.h"

#include <sys/param.h>
#include <weft/wire_admin.h>
#include <weft/wire_ost.h>

#include "servers/common/log.h"
#include "servers/mdt/store.h"

#define ENTRIES_PER_WRITE 256
#define MAX_AGE (1 << 26) /* seconds, for the arithmetic below */

/* OSTs and clients have seen numbers that the backup has not, and none may come again. */
static void leap(struct mdt_stored_super *super, uint64_t age_seconds)
{
	uint64_t age = MIN(age_seconds, MAX_AGE);

	super->next_ino = cpu_to_le64(le64_to_cpu(super->next_ino) + (1ULL << 36) + (age << 20));
	super->seq_limit = cpu_to_le64(le64_to_cpu(super->seq_limit) + (1ULL << 44) + (age << 30));
}

/* Its consumers have seen events that never were, and must find their positions gone. */
static void restart_changelog(struct mdt_store *store, const struct weft_changelog *stored)
{
	struct weft_changelog log = { .max_bytes = stored ? stored->max_bytes : 0 };

	log.next = cpu_to_le64((stored ? le64_to_cpu(stored->next) : 0) + (1ULL << 44));
	log.first = log.next;
	mdt_store_put_record(store, MDT_KEY(CHANGELOG, 0, 0), WEFT_REC_CHANGELOG, &log, sizeof(log),
			     (struct mdt_bytes){ 0 });
}

static int take(struct mdt_store *store, const struct weft_pair *pair,
		struct mdt_stored_super *super, uint64_t *inodes)
{
	const struct mdt_stored_super *stored;
	struct weft_fence fence;
	struct mdt_key key;

	if (!mdt_key_decode(pair->key, pair->key_size, &key))
		return weft_fail(-EUCLEAN, "the backup has a key that this weftctl does not know");
	/* The superblock comes first. Shards are not counted, and their homes may have moved on. */
	if (key.kind == MDT_KEY_INODE &&
	    WEFT_INO_MDT(key.major) == WEFT_INO_MDT(le64_to_cpu(super->next_ino)))
		++*inodes;
	else if (key.kind == MDT_KEY_INODE)
		mdt_store_put(store, MDT_KEY(UNCOPIED, key.major, 0), NULL, 0);
	if (key.kind == MDT_KEY_SUPER) {
		stored =
			weft_find(pair->value, pair->value_size, MDT_STORED_SUPER, sizeof(*stored));
		if (stored)
			*super = *stored;
	} else if (key.kind == MDT_KEY_SESSION) {
		/* What it holds and has logged is of another history. */
		fence.session = cpu_to_le64(key.major);
		mdt_store_put_record(store, MDT_KEY(FENCE, key.major, 0), WEFT_REC_FENCE, &fence,
				     sizeof(fence), (struct mdt_bytes){ 0 });
	} else if (key.kind == MDT_KEY_CHANGELOG) {
		restart_changelog(store,
				  weft_find(pair->value, pair->value_size, WEFT_REC_CHANGELOG,
					    sizeof(struct weft_changelog)));
	} else if (key.kind != MDT_KEY_SLOT && key.kind != MDT_KEY_EVENTS) {
		mdt_store_put(store, key, pair->value, pair->value_size);
	}
	return 0;
}

int mdt_restore(const char *path, struct weft_source *source)
{
	struct mdt_stored_super super = { 0 };
	uint64_t inodes = 0, count = 0;
	struct mdt_store *store;
	struct weft_pair pair;
	int result = mdt_store_open(path, true, mdt_store_share(WEFT_MDT_CACHE), &store);

	if (result)
		return result;
	restart_changelog(store, NULL);
	while (!result && (result = source->next(source, &pair)) > 0) {
		result = take(store, &pair, &super, &inodes);
		if (++count % ENTRIES_PER_WRITE == 0)
			mdt_store_write(store);
	}
	if (!result && (le32_to_cpu(super.version) != MDT_FORMAT_VERSION ||
			le64_to_cpu(super.required_features) & ~(uint64_t)MDT_KNOWN_FEATURES))
		result = weft_fail(-EPROTONOSUPPORT, "the backup's metadata needs a newer weftctl");
	leap(&super, source->age_seconds);
	super.inodes = cpu_to_le64(inodes);
	mdt_store_put_record(store, MDT_KEY(SUPER, 0, 0), MDT_STORED_SUPER, &super, sizeof(super),
			     (struct mdt_bytes){ 0 });
	mdt_store_write(store);
	mdt_store_sync(store);
	mdt_store_close(store);
	return result;
}
