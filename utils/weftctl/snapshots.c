// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/snapshots.h"

#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"

#define PAUSE_MS 10000
#define RENEW_MS (WEFT_SNAPSHOT_LAPSE_MS / 4)

struct walk {
	struct weftctl_snapshots *snapshots;
	weftctl_entries_fn visit;
	void *context;
};

static int touch_all(struct weftctl_snapshots *snapshots)
{
	struct weftctl_admin *admin = snapshots->admin;
	int error = 0;

	snapshots->renewed_ms = weft_now_ms();
	for (size_t i = 0; !error && i < admin->nr_mdts; i++)
		error = weftctl_snapshot_touch(admin, weftctl_mdt(admin, i), &snapshots->ids[i]);
	return error;
}

static void drop_all(struct weftctl_snapshots *snapshots)
{
	for (size_t i = 0; i < snapshots->admin->nr_mdts; i++) {
		weftctl_snapshot_drop(snapshots->admin, weftctl_mdt(snapshots->admin, i),
				      snapshots->ids[i]);
		snapshots->ids[i] = 0;
	}
}

/* Returns -EAGAIN if it is worth another try. */
static int ask_pause(struct weftctl_admin *admin, size_t which, uint32_t ms, __le64 *token)
{
	struct weft_pause *pause = weftctl_begin(admin, weftctl_mdt(admin, which), WEFT_OP_PAUSE,
						 WEFT_REC_PAUSE, sizeof(*pause), NULL, 0);
	const struct weft_pause *answer;
	int error;

	pause->token = *token;
	pause->ms = cpu_to_le32(ms);
	error = weftctl_try(admin);
	if (error == -EBUSY || error == -ESTALE)
		return -EAGAIN;
	answer = error ? NULL : weftctl_answer(admin, WEFT_REC_PAUSE, sizeof(*answer));
	*token = answer ? answer->token : 0;
	return error || (ms && !answer) ? weftctl_fail(admin, error ?: -EPROTO) : 0;
}

static int take_while_paused(struct weftctl_snapshots *snapshots)
{
	struct weftctl_admin *admin = snapshots->admin;
	__le64 *tokens = weft_alloc(admin->nr_mdts * sizeof(*tokens));
	int error = 0;

	for (size_t i = 0; !error && i < admin->nr_mdts; i++)
		error = ask_pause(admin, i, PAUSE_MS, &tokens[i]);
	error = error ?: touch_all(snapshots);
	for (size_t i = 0; i < admin->nr_mdts; i++) {
		int ended = tokens[i] ? ask_pause(admin, i, 0, &tokens[i]) : 0;

		error = error ?: ended;
	}
	free(tokens);
	return error;
}

static int take_together(struct weftctl_snapshots *snapshots)
{
	struct weftctl_admin *admin = snapshots->admin;
	uint64_t deadline_ms = weft_now_ms() + admin->timeout_ms;
	int error = weftctl_need_mdts(admin);

	while (!error && (error = take_while_paused(snapshots)) == -EAGAIN) {
		drop_all(snapshots);
		error = weft_now_ms() < deadline_ms ?
				0 :
				weft_fail(-EBUSY,
					  "the MDTs do not finish the changes between them");
	}
	return error;
}

int weftctl_snapshots_take(struct weftctl_snapshots *snapshots, struct weftctl_admin *admin)
{
	int result;

	snapshots->admin = admin;
	snapshots->ids = weft_alloc(admin->nr_mdts * sizeof(*snapshots->ids));
	result = admin->nr_mdts > 1 ? take_together(snapshots) : touch_all(snapshots);
	if (result)
		return result;
	/* Its inodes would seem to be lost, and its objects to be strays. */
	result = weftctl_mdt_has_joined(admin);
	if (result > 0)
		return weft_fail(-EAGAIN, "an MDT has joined meanwhile; try again");
	return result ? weftctl_fail(admin, result) : 0;
}

static int visit_and_renew(void *context, struct weft_reader entries)
{
	struct walk *walk = context;
	int status = walk->visit(walk->context, entries);

	if (weft_now_ms() < walk->snapshots->renewed_ms + RENEW_MS)
		return status;
	return touch_all(walk->snapshots) ?: status;
}

int weftctl_snapshots_walk(struct weftctl_snapshots *snapshots, size_t which, const char *first,
			   uint32_t flags, weftctl_entries_fn visit, void *context)
{
	struct walk walk = { snapshots, visit, context };

	return weftctl_walk_snapshot(snapshots->admin, weftctl_mdt(snapshots->admin, which),
				     snapshots->ids[which], first, flags, visit_and_renew, &walk);
}

void weftctl_snapshots_release(struct weftctl_snapshots *snapshots)
{
	if (snapshots->ids)
		drop_all(snapshots);
	free(snapshots->ids);
	snapshots->ids = NULL;
}
