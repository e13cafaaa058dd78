// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>
#include <linux/statfs.h>
#include <weft/wire_mdt.h>

#include "quota.h"
#include "statfs.h"
#include "target.h"

#define PATIENCE (10 * HZ)

struct question {
	struct weft_call call;
	struct completion answered;
	u64 body[WEFT_CALLER_SIZE / sizeof(u64)];
	u64 reply[32];
};

static bool has_space(const struct weft_target *target)
{
	return READ_ONCE(target->in_map) && WEFT_TARGET_KIND(target->id) != WEFT_MGT;
}

static void answered(struct weft_call *call)
{
	complete_all(&container_of(call, struct question, call)->answered);
}

static void ask(struct question *question, struct weft_mount *mount, struct weft_target *target)
{
	weft_call_init(&question->call, mount->first, target, WEFT_OP_STATFS, question->body,
		       sizeof(question->body));
	/* The other MDTs do not know that session, and need none. */
	if (WEFT_TARGET_KIND(target->id) == WEFT_MDT && target != mount->first->mdt)
		weft_call_caller(&question->call)->session = 0;
	init_completion(&question->answered);
	question->call.request.reply = question->reply;
	question->call.request.reply_room = sizeof(question->reply);
	question->call.done = answered;
	weft_call_submit(&question->call, false);
}

static void collect(struct question *question, unsigned long deadline, struct weft_ioc_target *row)
{
	long left = max_t(long, deadline - jiffies, 0);
	const struct weft_space *space;

	if (wait_for_completion_killable_timeout(&question->answered, left) <= 0)
		weft_call_withdraw(&question->call);
	wait_for_completion(&question->answered);
	row->target = question->call.target->id;
	row->error = -weft_call_error(&question->call);
	if (row->error)
		return;
	space = weft_find(question->reply, question->call.request.reply_size, WEFT_REC_SPACE,
			  sizeof(*space));
	if (!space) {
		row->error = EIO;
		return;
	}
	row->bytes = le64_to_cpu(space->bytes);
	row->bytes_free = le64_to_cpu(space->bytes_free);
	row->bytes_available = le64_to_cpu(space->bytes_available);
	row->inodes = le64_to_cpu(space->inodes);
	row->inodes_free = le64_to_cpu(space->inodes_free);
}

struct weft_ioc_target *weft_survey(struct weft_mount *mount, unsigned int *count)
{
	unsigned long deadline = jiffies + PATIENCE, id;
	struct weft_ioc_target *rows;
	struct question *questions;
	struct weft_target *target;
	unsigned int room = 0, i;

	xa_for_each(&mount->cluster.targets, id, target)
		room += has_space(target);
	questions = kvcalloc(room, sizeof(*questions), GFP_KERNEL);
	rows = kvcalloc(room, sizeof(*rows), GFP_KERNEL);
	if (!questions || !rows) {
		kvfree(questions);
		kvfree(rows);
		return ERR_PTR(-ENOMEM);
	}
	*count = 0;
	xa_for_each(&mount->cluster.targets, id, target)
		if (has_space(target) && *count < room)
			ask(&questions[(*count)++], mount, target);
	for (i = 0; i < *count; i++)
		collect(&questions[i], deadline, &rows[i]);
	kvfree(questions);
	return rows;
}

static void cap(const struct weft_quota_figures *figures, unsigned int unit, u64 *total,
		u64 *unused)
{
	u64 limit = le64_to_cpu(figures->soft ?: figures->hard) / unit;

	if (!figures->soft && !figures->hard)
		return;
	*total = min(*total, limit);
	*unused = min(*unused, *total - min(*total, le64_to_cpu(figures->used) / unit));
}

static void show_project(struct weft_inode *wi, struct kstatfs *stats)
{
	struct weft_quota quota = { .id = cpu_to_le32(READ_ONCE(wi->project)),
				    .type = WEFT_QUOTA_PROJECT };

	if (!quota.id || !weft_has_quotas(weft_mount_of(wi), WEFT_QUOTA_PROJECT) ||
	    weft_quota_get(weft_mount_of(wi), &quota))
		return;
	cap(&quota.of[WEFT_BYTES], SZ_4K, &stats->f_blocks, &stats->f_bfree);
	cap(&quota.of[WEFT_INODES], 1, &stats->f_files, &stats->f_ffree);
	stats->f_bavail = min(stats->f_bavail, stats->f_bfree);
}

/* Bytes are the OSTs' and inodes the MDTs', of those that answer. */
int weft_statfs(struct dentry *dentry, struct kstatfs *stats)
{
	struct weft_mount *mount = weft_sb(dentry->d_sb);
	unsigned int count, answers = 0, i;
	struct weft_ioc_target *rows = weft_survey(mount, &count);

	if (IS_ERR(rows))
		return PTR_ERR(rows);
	stats->f_type = WEFT_SUPER_MAGIC;
	stats->f_bsize = SZ_4K;
	stats->f_namelen = WEFT_NAME_MAX;
	stats->f_fsid = uuid_to_fsid(mount->cluster.uuid);
	for (i = 0; i < count; i++) {
		answers += !rows[i].error;
		if (WEFT_TARGET_KIND(rows[i].target) == WEFT_MDT) {
			stats->f_files += rows[i].inodes;
			stats->f_ffree += rows[i].inodes_free;
		} else {
			stats->f_blocks += rows[i].bytes / SZ_4K;
			stats->f_bfree += rows[i].bytes_free / SZ_4K;
			stats->f_bavail += rows[i].bytes_available / SZ_4K;
		}
	}
	/* MDT 0 comes first. */
	if (count && !rows->error)
		show_project(weft_i(d_inode(dentry)), stats);
	kvfree(rows);
	return fatal_signal_pending(current) ? -EINTR : answers ? 0 : -EIO;
}
