// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/replica/motion.h"

#include "servers/common/base.h"
#include "servers/common/log.h"

#define AFTER_REFUSAL_MS 5000

static void take_answer(struct weft_work *work)
{
	struct weft_mover *mover = container_of(work, struct weft_mover, answered);
	int status = mover->call.request.status;
	struct weft_map_entry entry;

	mover->is_busy = false;
	if (weft_motion_result(&mover->call, &entry)) {
		mover->adopt(mover, &entry);
	} else if (status != -ECANCELED) {
		weft_log("%s: the MGS refuses to change the replicas: %s", mover->name,
			 weft_query_strerror(status ?: -EPROTO));
		mover->retry_ms = weft_now_ms() + AFTER_REFUSAL_MS;
	}
}

static void answered(struct wnet_request *request)
{
	struct weft_mover *mover = container_of(request, struct weft_mover, call.request);

	weft_loop_post(mover->loop, &mover->answered);
}

bool weft_mover_is_ready(const struct weft_mover *mover)
{
	return !mover->is_busy && weft_now_ms() >= mover->retry_ms;
}

void weft_mover_move(struct weft_mover *mover, const struct weft_map_entry *entry,
		     enum weft_motion_verb verb, uint32_t member)
{
	weft_motion_prepare(&mover->call, entry, verb, member);
	mover->call.request.done = answered;
	mover->answered.run = take_answer;
	mover->is_busy = true;
	wnet_submit(mover->mgs, &mover->call.request);
}

void weft_mover_cancel(struct weft_mover *mover)
{
	if (mover->is_busy)
		wnet_cancel(mover->mgs, &mover->call.request);
}
