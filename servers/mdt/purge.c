// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/purge.h"

#define KEYS_PER_TICK 8192

static void note(struct mdt *mdt, uint64_t dir, uint64_t cookie)
{
	struct weft_listing rest = { .dir = cpu_to_le64(dir), .cookie = cpu_to_le64(cookie) };

	mdt_store_put_record(mdt->store, MDT_KEY(VACATED, dir, 0), WEFT_REC_LISTING, &rest,
			     sizeof(rest), (struct mdt_bytes){ 0 });
}

void mdt_purge_begin(struct mdt *mdt, uint64_t dir, uint64_t cookie)
{
	note(mdt, dir, cookie);
	mdt->is_purged = false;
}

bool mdt_purge(struct mdt *mdt, uint64_t dir, uint64_t *cookie, size_t count)
{
	struct mdt_scan *scan = mdt_scan_begin(mdt->store, MDT_KEY(NAME, dir, *cookie),
					       MDT_KEY(NAME, dir, WEFT_LAST_COOKIE));
	struct mdt_bytes value;
	struct mdt_key key;

	for (; count && mdt_scan_next(scan, &key, &value); count--) {
		mdt_store_delete(mdt->store, key);
		*cookie = key.minor + 1;
	}
	mdt_scan_end(scan);
	return count;
}

void mdt_purge_tick(struct mdt *mdt)
{
	const struct weft_listing *rest = NULL;
	struct mdt_bytes value;
	struct mdt_scan *scan;
	struct mdt_key key;
	uint64_t cookie;

	if (mdt->is_purged || !mdt->several)
		return;
	scan = mdt_scan_kind(mdt->store, MDT_KEY_VACATED);
	mdt->is_purged = !mdt_scan_next(scan, &key, &value);
	if (!mdt->is_purged)
		rest = weft_find(value.data, value.size, WEFT_REC_LISTING, sizeof(*rest));
	cookie = rest ? le64_to_cpu(rest->cookie) : 0;
	mdt_scan_end(scan);
	if (mdt->is_purged)
		return;
	if (!cookie || mdt_purge(mdt, key.major, &cookie, KEYS_PER_TICK))
		mdt_store_delete(mdt->store, key);
	else
		note(mdt, key.major, cookie);
}
