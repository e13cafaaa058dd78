// SPDX-License-Identifier: GPL-2.0-or-later
#include "lease.h"
#include "recall.h"
#include "spill.h"

#define RETRY_TIME (5 * HZ)

bool weft_spill_is_due(struct weft_inode *wi, const struct weft_target *ost)
{
	u64 bit = BIT_ULL(WEFT_TARGET_INDEX(ost->id) % 64);
	bool due;

	spin_lock(&wi->lock);
	if (!time_in_range(jiffies, wi->fled_at, wi->fled_at + RETRY_TIME))
		wi->fled_osts = 0;
	due = !(wi->fled_osts & bit);
	wi->fled_osts |= bit;
	if (due)
		wi->fled_at = jiffies;
	spin_unlock(&wi->lock);
	return due;
}

/* The MDT splits only a settled file, and a holder of WRITE settles it as it lets go. */
int weft_spill(struct weft_inode *wi, const struct weft_target *ost)
{
	struct weft_use use = { .flags = WEFT_USE_WRITE };
	int error = weft_use_begin(wi, &use);

	if (error)
		return error;
	spin_lock(&wi->lock);
	wi->draining = true;
	weft_recall_content(wi);
	WRITE_ONCE(wi->full_ost, ost->id);
	spin_unlock(&wi->lock);
	weft_use_end(wi, &use);
	if (wait_event_killable(wi->wait, !READ_ONCE(wi->draining)))
		return -EINTR;
	/* However long the write-back took, the next write must not start it all again. */
	spin_lock(&wi->lock);
	wi->fled_at = jiffies;
	spin_unlock(&wi->lock);
	return 0;
}
