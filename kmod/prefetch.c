// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/slab.h>

#include "prefetch.h"
#include "shards.h"

#define MAX_CREDIT SZ_32M
#define ENTRY_SIZE 256 /* about that of a DIRENT and its STATE */
#define MISS_SHARE 16 /* a miss earns this part of its size, so that guessing resumes */
#define HABIT_TIME HZ
#define REFUSAL_TIME (2 * HZ)
#define MISSES_TO_RESTART 16
#define MISSING_NAMES_TO_LIST 3

static const u8 misses_to_start[WEFT_INTENTS] = {
	[WEFT_TO_STAT] = 4,
	[WEFT_TO_READ] = 2,
	[WEFT_TO_CHANGE] = 2,
};

static void earn(struct weft_mount *mount, long bytes)
{
	long limit = min_t(u64, MAX_CREDIT, (u64)totalram_pages() * PAGE_SIZE / 64);

	WRITE_ONCE(mount->prefetch.credit, min(READ_ONCE(mount->prefetch.credit) + bytes, limit));
}

void weft_prefetch_init(struct weft_mount *mount)
{
	int intent;

	earn(mount, MAX_CREDIT);
	for (intent = 0; intent < WEFT_INTENTS; intent++)
		mount->prefetch.useful_at[intent] = jiffies - HABIT_TIME;
}

void weft_prefetch_hit(struct weft_inode *wi, enum weft_intent intent)
{
	struct weft_mount *mount = weft_mount_of(wi);

	WRITE_ONCE(wi->prefetched, intent == WEFT_TO_STAT ? wi->prefetched & ~BIT(intent) : 0);
	WRITE_ONCE(mount->prefetch.useful_at[intent], jiffies);
	earn(mount, 2 * (ENTRY_SIZE + (intent == WEFT_TO_READ ? i_size_read(&wi->vfs) : 0)));
}

static bool is_recent(unsigned long moment, unsigned long time)
{
	return moment && time_in_range(jiffies, moment, moment + time);
}

/* What comes with a listing is found through the names, which need the lease or a split. */
static bool may_guess(struct weft_inode *dir, enum weft_intent intent)
{
	struct weft_mount *mount = weft_mount_of(dir);

	if (intent == WEFT_TO_CHANGE && READ_ONCE(dir->is_split))
		return false;
	return !READ_ONCE(mount->options.no_prefetch) && READ_ONCE(mount->prefetch.credit) > 0 &&
	       !is_recent(dir->interest.refused_at, REFUSAL_TIME);
}

static int fetch(struct weft_inode *dir, struct weft_window *window)
{
	struct weft_interest *interest = &dir->interest;
	int error = weft_listing_fetch(dir, window), intent;

	if (error || !(weft_inode_holds(dir, WEFT_CONTENT) || READ_ONCE(dir->is_split)))
		interest->refused_at = jiffies;
	if (error)
		return error;
	if (window->intents & BIT(WEFT_TO_CHANGE) &&
	    READ_ONCE(dir->lease[WEFT_CONTENT].mode) != WEFT_WRITE) {
		interest->write_refused_at = jiffies;
		window->intents &= ~BIT(WEFT_TO_CHANGE);
	}
	if (window->intents || window->is_guess)
		earn(weft_mount_of(dir), -(long)window->size);
	for (intent = 0; intent < WEFT_INTENTS; intent++) {
		if (!(window->intents & BIT(intent)) ||
		    window->from > max_t(u64, interest->next[intent], WEFT_FIRST_COOKIE))
			continue;
		interest->next[intent] = window->to;
		if (window->to == WEFT_END_COOKIE)
			interest->misses[intent] = 0;
	}
	return 0;
}

static bool guess(struct weft_inode *dir, u64 from, u32 intents)
{
	struct weft_window window = { .from = from, .intents = intents, .is_guess = true };
	int error = fetch(dir, &window);

	kvfree(window.records);
	return !error;
}

int weft_prefetch_list(struct weft_inode *dir, struct weft_window *window)
{
	const struct weft_prefetch *prefetch = &weft_mount_of(dir)->prefetch;
	int intent;

	window->intents = 0;
	for (intent = 0; intent < WEFT_INTENTS; intent++) {
		unsigned long useful_at = READ_ONCE(prefetch->useful_at[intent]);

		if (may_guess(dir, intent) &&
		    time_in_range_open(jiffies, useful_at, useful_at + HABIT_TIME))
			window->intents |= BIT(intent);
		if (window->from == WEFT_FIRST_COOKIE)
			dir->interest.next[intent] = 0;
	}
	/* Who lists a directory is likely to do the same to all of it. */
	dir->interest.misses[WEFT_TO_STAT] = misses_to_start[WEFT_TO_STAT];
	dir->interest.misses[WEFT_TO_CHANGE] = misses_to_start[WEFT_TO_CHANGE];
	return fetch(dir, window);
}

bool weft_prefetch_missed(struct weft_inode *dir, enum weft_intent intent,
			  const struct inode *missed)
{
	size_t size = intent == WEFT_TO_READ ? i_size_read(missed) : 0;
	struct weft_interest *interest = &dir->interest;
	u64 from = max_t(u64, interest->next[intent], WEFT_FIRST_COOKIE);
	bool again = from == WEFT_END_COOKIE;

	earn(weft_mount_of(dir), (ENTRY_SIZE + size) / MISS_SHARE);
	if (interest->misses[intent] < U8_MAX)
		interest->misses[intent]++;
	if (interest->misses[intent] < (again ? MISSES_TO_RESTART : misses_to_start[intent]) ||
	    !may_guess(dir, intent) ||
	    (intent == WEFT_TO_CHANGE && is_recent(interest->write_refused_at, HABIT_TIME)))
		return false;
	if (again)
		from = WEFT_FIRST_COOKIE;
	else if (!READ_ONCE(dir->is_split))
		from = min(from, weft_names_end(dir));
	/* A guess must not wait for an MDT that the caller does not need. */
	if (READ_ONCE(dir->is_split) &&
	    !(missed && weft_shards_lie_on(dir, from, WEFT_INO_MDT(missed->i_ino))))
		return false;
	interest->next[intent] = from;
	return guess(dir, from, BIT(intent));
}

bool weft_prefetch_names(struct weft_inode *dir, bool to_create)
{
	u64 from = weft_names_end(dir);

	if (from == WEFT_END_COOKIE || !weft_inode_holds(dir, WEFT_CONTENT))
		return false;
	/* Each create that cannot be logged brings the time nearer when all can. */
	if (to_create)
		return READ_ONCE(dir->lease[WEFT_CONTENT].mode) == WEFT_WRITE &&
		       guess(dir, from, 0);
	if (++dir->interest.missing_names < MISSING_NAMES_TO_LIST || !may_guess(dir, WEFT_TO_STAT))
		return false;
	dir->interest.missing_names = 0;
	return guess(dir, from, 0);
}

void weft_prefetch_opened(struct file *file)
{
	struct inode *inode = file_inode(file), *dir;
	struct dentry *parent;

	if (weft_is_inline(weft_i(inode)) && i_size_read(inode) &&
	    !READ_ONCE(inode->i_mapping->nrpages)) {
		WRITE_ONCE(weft_i(inode)->prefetched, 0);
		parent = dget_parent(file_dentry(file));
		dir = d_inode(parent);
		if (S_ISDIR(dir->i_mode) && inode_trylock_shared(dir)) {
			weft_prefetch_missed(weft_i(dir), WEFT_TO_READ, inode);
			inode_unlock_shared(dir);
		}
		dput(parent);
	}
	weft_prefetch_used(weft_i(inode), WEFT_TO_READ);
}
