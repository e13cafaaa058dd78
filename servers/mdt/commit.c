// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/commit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include "servers/common/log.h"
#include "servers/common/target.h"
#include "servers/mdt/changelog.h"
#include "servers/mdt/names.h"
#include "servers/mdt/quota.h"
#include "servers/mdt/session.h"

/* Numbers are reserved this far ahead, and again when half are used. */
#define SEQ_RESERVATION (1ULL << 32)
#define MAX_ALLOWANCE (4 << 20)
#define MIN_ALLOWANCE (128 << 10)

static void put_super(struct mdt_store *store, const struct mdt_stored_super *super)
{
	mdt_store_put_record(store, MDT_KEY(SUPER, 0, 0), MDT_STORED_SUPER, super, sizeof(*super),
			     (struct mdt_bytes){ 0 });
}

void mdt_super_format(struct mdt_store *store)
{
	struct mdt_stored_super super = {
		.version = cpu_to_le32(MDT_FORMAT_VERSION),
		.seq_limit = cpu_to_le64(1),
		.next_ino = cpu_to_le64(WEFT_ROOT_INO + 1),
		.inodes = cpu_to_le64(1),
	};

	put_super(store, &super);
}

static int check_format(const struct mdt_stored_super *super, const char *path)
{
	uint64_t unknown = le64_to_cpu(super->required_features) & ~(uint64_t)MDT_KNOWN_FEATURES;

	if (le32_to_cpu(super->version) != MDT_FORMAT_VERSION)
		return weft_fail(-EPROTONOSUPPORT,
				 "%s: the metadata has format %u, and this weftd reads format %u",
				 path, le32_to_cpu(super->version), MDT_FORMAT_VERSION);
	if (unknown)
		return weft_fail(-EPROTONOSUPPORT,
				 "%s: the metadata needs a newer weftd, with features %#" PRIx64,
				 path, unknown);
	return 0;
}

int mdt_super_read(struct mdt_store *store, const char *path, struct mdt_stored_super *super)
{
	const struct mdt_stored_super *stored;
	struct mdt_bytes value;
	int error = mdt_store_get(store, MDT_KEY(SUPER, 0, 0), &value);

	if (error)
		return error == -ENOENT ? mdt_store_damaged(store, MDT_KEY(SUPER, 0, 0)) : error;
	stored = weft_find(value.data, value.size, MDT_STORED_SUPER, sizeof(*stored));
	if (stored)
		*super = *stored;
	else
		error = mdt_store_damaged(store, MDT_KEY(SUPER, 0, 0));
	free(value.data);
	return error ?: check_format(super, path);
}

/* A new target learns its index when it first starts. Its root is then only a copy. */
static int take_index(struct mdt *mdt, bool is_new)
{
	unsigned int stored = WEFT_INO_MDT(le64_to_cpu(mdt->super.next_ino));
	struct mdt_stored_super *super = &mdt->super;

	if (stored == mdt->config.index)
		return 0;
	if (!is_new)
		return weft_fail(-EXDEV, "%s: the metadata is that of MDT%u", mdt->config.path,
				 stored);
	super->next_ino |= cpu_to_le64((uint64_t)mdt->config.index << WEFT_INO_MDT_SHIFT);
	super->inodes = 0;
	super->required_features |= cpu_to_le64(MDT_FEATURE_SEVERAL);
	return 0;
}

int mdt_super_load(struct mdt *mdt, const uint8_t hash_key[WEFT_HASH_KEY_SIZE])
{
	static const uint8_t no_key[WEFT_HASH_KEY_SIZE];
	struct mdt_stored_super *super = &mdt->super;
	const char *path = mdt->config.path;
	int error = mdt_super_read(mdt->store, path, super);

	if (error)
		return error;
	if (memcmp(super->hash_key, no_key, sizeof(no_key)) &&
	    memcmp(super->hash_key, hash_key, sizeof(no_key)))
		return weft_fail(-EXDEV, "%s: the metadata is of another filesystem than the MGT's",
				 path);
	error = take_index(mdt, !memcmp(super->hash_key, no_key, sizeof(no_key)));
	if (error)
		return error;

	mdt->several = le64_to_cpu(super->required_features) & MDT_FEATURE_SEVERAL;
	memcpy(super->hash_key, hash_key, sizeof(no_key));
	/* What such a feature keeps up would go stale here. */
	super->optional_features &= cpu_to_le64(MDT_KNOWN_OPTIONAL);
	mdt->first_seq = le64_to_cpu(super->seq_limit);
	mdt->next_seq = mdt->first_seq;
	mdt->nr_inodes = le64_to_cpu(super->inodes);
	return 0;
}

bool mdt_commit(struct mdt *mdt)
{
	size_t size;

	if (mdt->next_seq + SEQ_RESERVATION / 2 > le64_to_cpu(mdt->super.seq_limit)) {
		mdt->super.seq_limit = cpu_to_le64(mdt->next_seq + SEQ_RESERVATION);
		mdt->super_dirty = true;
	}
	if (mdt->super_dirty || mdt->nr_inodes != mdt->nr_inodes_stored) {
		mdt->super.inodes = cpu_to_le64(mdt->nr_inodes);
		mdt->super.inodes_seq = cpu_to_le64(mdt_next_seq(mdt));
		put_super(mdt->store, &mdt->super);
		mdt->nr_inodes_stored = mdt->nr_inodes;
		mdt->super_dirty = false;
	}
	mdt_inodes_store(mdt, mdt->next_seq);
	mdt_names_store(mdt);
	mdt_quotas_store(mdt);
	mdt_changelog_store(mdt);
	size = mdt_store_write(mdt->store);
	if (mdt->crashes_after_write) {
		mdt_store_sync(mdt->store);
		mdt->config.ops->crash(mdt->config.context);
	}
	if (!size)
		return false;
	mdt->written = mdt_next_seq(mdt);
	mdt_saw(mdt, mdt->written);
	mdt->disk.bytes_available -= MIN(mdt->disk.bytes_available, 2 * size);
	return true;
}

uint64_t mdt_room(const struct mdt *mdt)
{
	uint64_t reserve = weft_disk_reserve(mdt->disk.bytes);

	return mdt->disk.bytes_available - MIN(mdt->disk.bytes_available, reserve);
}

bool mdt_has_room_for_data(const struct mdt *mdt)
{
	return mdt_room(mdt) > mdt->disk.bytes / 4;
}

/* A change is written to the log and to a table, and all sessions together get half the room. */
struct weft_allowance mdt_allowance(const struct mdt *mdt, const struct mdt_session *session)
{
	uint64_t share = mdt_room(mdt) / 4 / MAX(mdt->sessions.count, 1);
	uint32_t flags = 0;

	for (int type = 0; type < WEFT_QUOTA_TYPES; type++)
		flags |= mdt->nr_limited[type] ? WEFT_ALLOWANCE_QUOTA(type) : 0;
	if (share >= MIN_ALLOWANCE && mdt_has_room_for_data(mdt))
		flags |= WEFT_ALLOWANCE_INLINE;
	/* A long log that is let in slowly would hold up all who wait for its leases. */
	if (share < MIN_ALLOWANCE || (session && mdt->now < session->limited_until))
		share = 0;
	return (struct weft_allowance){ .bytes = cpu_to_le32(MIN(share, MAX_ALLOWANCE)),
					.flags = cpu_to_le32(flags) };
}

void mdt_measure_disk(struct mdt *mdt)
{
	mdt->config.ops->measure_disk(mdt->config.context, &mdt->disk);
}

int mdt_check_room(struct mdt *mdt)
{
	if (!mdt_room(mdt))
		mdt_measure_disk(mdt);
	return mdt_room(mdt) ? 0 : -ENOSPC;
}
