// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/random.h>
#include <linux/slab.h>

#include "active.h"
#include "op.h"
#include "oplog.h"
#include "quota.h"
#include "returns.h"

#define PERIOD HZ
#define IDLE_TIME (2 * HZ) /* after which a grant goes back, for others to have */
#define BACKOFF (HZ / 4)
#define MAX_DOUBLINGS 10

static const u64 first_grant[WEFT_RESOURCES] = { SZ_64M, SZ_4K };

struct weft_account {
	struct hlist_node node;
	u32 id;
	u8 type;
	u8 doublings; /* of what it asks for, while grants are used up in time */
	bool is_limited; /* the MDT keeps its grant from others */
	unsigned int claims;
	unsigned long until, used_at; /* in jiffies */
	u64 left[WEFT_RESOURCES];
	u64 kept[WEFT_RESOURCES]; /* by claims */
};

static struct weft_account *get_account(struct weft_mount *mount, u8 type, u32 id)
{
	struct weft_quotas *quotas = &mount->quotas;
	struct weft_account *account, *fresh = NULL;

	for (;;) {
		spin_lock(&quotas->lock);
		hash_for_each_possible(quotas->accounts, account, node, id)
			if (account->id == id && account->type == type)
				break;
		if (!account && fresh) {
			swap(account, fresh);
			hash_add(quotas->accounts, &account->node, id);
			queue_delayed_work(mount->lease_wq, &quotas->work, PERIOD);
		}
		if (account) {
			account->claims++;
			account->used_at = jiffies;
		}
		spin_unlock(&quotas->lock);
		if (account)
			break;
		fresh = kmalloc(sizeof(*fresh), GFP_KERNEL);
		if (!fresh)
			return NULL;
		*fresh = (struct weft_account){ .id = id, .type = type, .until = jiffies };
	}
	kfree(fresh);
	return account;
}

static bool is_current(const struct weft_account *account)
{
	return time_before(jiffies, account->until);
}

/* Takes all that is needed, or with @whatever as much of that as there is. Needs the lock. */
static bool take(struct weft_account *account, const u64 *needed, u64 *taken, bool whatever)
{
	int i;

	for (i = 0; !whatever && i < WEFT_RESOURCES; i++)
		if (!is_current(account) || account->left[i] < needed[i])
			return false;
	for (i = 0; i < WEFT_RESOURCES; i++) {
		taken[i] = min(needed[i], account->left[i]);
		account->left[i] -= taken[i];
		account->kept[i] += taken[i];
	}
	return true;
}

/* Gives up what is left of the account's grant. Needs the lock. */
static void describe(struct weft_quota_grant *grant, struct weft_account *account,
		     const u64 *needed)
{
	int i;

	grant->id = cpu_to_le32(account->id);
	grant->type = account->type;
	account->doublings = is_current(account) ? min(account->doublings + 1, MAX_DOUBLINGS) : 0;
	for (i = 0; i < WEFT_RESOURCES; i++) {
		grant->kept[i] = cpu_to_le64(account->kept[i]);
		grant->needed[i] = cpu_to_le64(needed ? needed[i] : 0);
		grant->given[i] = cpu_to_le64(needed ? first_grant[i] << account->doublings : 0);
		account->left[i] = 0;
	}
	account->until = jiffies;
	account->is_limited = false;
}

/* Sends the session's share of the growths, after its log, and @grant if there is one. */
static struct weft_op *tell(struct weft_session *session, const struct weft_quota_grant *grant)
{
	struct weft_quotas *quotas = &session->mount->quotas;
	struct weft_op_shape shape = {
		.opcode = WEFT_OP_QUOTA_GRANT,
		.records = quotas->nr_reporting * WEFT_RECORD_SIZE(sizeof(struct weft_growth), 0) +
			   WEFT_RECORD_SIZE(sizeof(*grant), 0),
	};
	struct weft_op *op = weft_op_create(session, &shape);
	struct weft_growth *growth;
	unsigned int i;
	int error;

	if (!op)
		return ERR_PTR(-ENOMEM);
	for (i = quotas->nr_reporting; i--;) {
		if (!weft_session_has(session, le64_to_cpu(quotas->reporting[i].ino)))
			continue;
		growth = weft_write(&op->call.body, WEFT_REC_GROWTH, sizeof(*growth), NULL, 0);
		*growth = quotas->reporting[i];
		quotas->reporting[i] = quotas->reporting[--quotas->nr_reporting];
	}
	if (grant)
		memcpy(weft_write(&op->call.body, WEFT_REC_QUOTA_GRANT, sizeof(*grant), NULL, 0),
		       grant, sizeof(*grant));
	op->call.after = weft_oplog_last(session);
	op->call.request.flags |= WNET_URGENT;
	error = weft_op_ask(op);
	if (!error)
		return op;
	weft_op_put(op);
	return ERR_PTR(error);
}

static bool has_growth(const struct weft_session *session)
{
	const struct weft_quotas *quotas = &session->mount->quotas;
	unsigned int i;

	for (i = 0; i < quotas->nr_reporting; i++)
		if (weft_session_has(session, le64_to_cpu(quotas->reporting[i].ino)))
			return true;
	return false;
}

static int tell_growth(struct weft_mount *mount, unsigned long first_mdt)
{
	struct weft_session *session;
	unsigned long index;

	xa_for_each_start(&mount->sessions, index, session, first_mdt) {
		struct weft_op *op = has_growth(session) ? tell(session, NULL) : NULL;

		if (IS_ERR(op))
			return PTR_ERR(op);
		if (op)
			weft_op_put(op);
	}
	return 0;
}

/*
 * Tells the MDTs all that was spent, and has MDT 0 replace the grant of @account, which may be NULL.
 * The logs go first, since they have the new inodes and the small files. Returns an answered request.
 */
static struct weft_op *report(struct weft_mount *mount, struct weft_account *account,
			      const u64 *needed)
{
	struct weft_quotas *quotas = &mount->quotas;
	struct weft_quota_grant grant = {};
	int error;

	lockdep_assert_held(&quotas->mutex);
	/* What a report that was interrupted has left. */
	error = tell_growth(mount, 0);
	if (error)
		return ERR_PTR(error);
	spin_lock(&quotas->lock);
	memcpy(quotas->reporting, quotas->growing, quotas->nr_growing * sizeof(*quotas->growing));
	quotas->nr_reporting = quotas->nr_growing;
	quotas->nr_growing = 0;
	if (account)
		describe(&grant, account, needed);
	spin_unlock(&quotas->lock);

	if (account && weft_oplog_sync_all(mount, mount->first))
		return ERR_PTR(-EINTR);
	error = tell_growth(mount, 1);
	return error ? ERR_PTR(error) : tell(mount->first, account ? &grant : NULL);
}

/* Reports growth, and gives back the grant of @account, which may be NULL. */
static int flush(struct weft_mount *mount, struct weft_account *account)
{
	struct weft_op *op = NULL;

	if (mutex_lock_killable(&mount->quotas.mutex))
		return -EINTR;
	if (account || READ_ONCE(mount->quotas.nr_growing) || mount->quotas.nr_reporting)
		op = report(mount, account, NULL);
	mutex_unlock(&mount->quotas.mutex);
	if (!IS_ERR_OR_NULL(op))
		weft_op_put(op);
	return PTR_ERR_OR_ZERO(op);
}

/* Returns 0 with all that the limit allows, -EAGAIN if others' grants are in the way, or an error. */
static int ask(struct weft_mount *mount, struct weft_account *account, const u64 *needed,
	       u64 *taken)
{
	unsigned long asked_at = jiffies;
	struct weft_op *op = report(mount, account, needed);
	const struct weft_quota_grant *grant;
	int error, i;

	if (IS_ERR(op))
		return PTR_ERR(op);
	grant = weft_op_reply(op, WEFT_REC_QUOTA_GRANT, sizeof(*grant));
	error = !grant ? -EIO : grant->flags & WEFT_QUOTA_CONTENDED ? -EAGAIN : 0;
	spin_lock(&mount->quotas.lock);
	for (i = 0; grant && i < WEFT_RESOURCES; i++) {
		account->is_limited |= le64_to_cpu(grant->given[i]) != WEFT_QUOTA_UNLIMITED;
		account->left[i] += min_t(u64, le64_to_cpu(grant->given[i]), WEFT_QUOTA_MAX);
		account->until = asked_at + WEFT_QUOTA_SECONDS * HZ;
	}
	if (!error)
		take(account, needed, taken, true);
	spin_unlock(&mount->quotas.lock);
	weft_op_put(op);
	return error;
}

static bool take_at_once(struct weft_quotas *quotas, struct weft_account *account,
			 const u64 *needed, u64 *taken)
{
	bool enough;

	spin_lock(&quotas->lock);
	enough = take(account, needed, taken, false);
	spin_unlock(&quotas->lock);
	return enough;
}

static int obtain(struct weft_mount *mount, struct weft_account *account, const u64 *needed,
		  u64 *taken, bool is_fault)
{
	struct weft_quotas *quotas = &mount->quotas;

	while (!take_at_once(quotas, account, needed, taken)) {
		int error;

		if (mutex_lock_killable(&quotas->mutex))
			return -EINTR;
		error = take_at_once(quotas, account, needed, taken) ?
				0 :
				ask(mount, account, needed, taken);
		mutex_unlock(&quotas->mutex);
		if (error != -EAGAIN)
			return error;
		schedule_timeout_killable(1 + get_random_u32() % BACKOFF);
		if (fatal_signal_pending(current))
			return -EINTR;
		if (is_fault)
			return -EAGAIN;
	}
	return 0;
}

void weft_quota_end(struct weft_mount *mount, struct weft_claim *claim, bool spent)
{
	int type, i;

	for (type = 0; type < WEFT_QUOTA_TYPES; type++) {
		struct weft_account *account = claim->accounts[type];

		if (!account)
			continue;
		spin_lock(&mount->quotas.lock);
		for (i = 0; i < WEFT_RESOURCES; i++) {
			account->kept[i] -= claim->taken[type][i];
			account->left[i] += claim->taken[type][i] - (spent ? claim->amounts[i] : 0);
		}
		account->claims--;
		spin_unlock(&mount->quotas.lock);
	}
	*claim = (struct weft_claim){ .is_fault = claim->is_fault };
}

int weft_quota_claim_some(struct weft_mount *mount, struct weft_claim *claim, const u32 *ids,
			  u64 bytes, u64 inodes)
{
	int type, error, i;

	claim->amounts[WEFT_BYTES] = bytes;
	claim->amounts[WEFT_INODES] = inodes;
	for (type = 0; (bytes || inodes) && type < WEFT_QUOTA_TYPES; type++) {
		if (!ids[type] || !weft_has_quotas(mount, type))
			continue;
		claim->accounts[type] = get_account(mount, type, ids[type]);
		error = claim->accounts[type] ? obtain(mount, claim->accounts[type], claim->amounts,
						       claim->taken[type], claim->is_fault) :
						-ENOMEM;
		if (error) {
			weft_quota_end(mount, claim, false);
			return error;
		}
		for (i = 0; i < WEFT_RESOURCES; i++)
			claim->amounts[i] = claim->taken[type][i];
	}
	return 0;
}

/* A removed file counts until this client has forgotten it. */
static int forget_removed(struct weft_mount *mount)
{
	int error = weft_oplog_sync_all(mount, NULL);

	if (!error) {
		flush_workqueue(weft_finish_wq);
		weft_returns_flush_all(mount, HZ);
	}
	return error;
}

int weft_quota_tell_all(struct weft_mount *mount)
{
	return weft_active_sync(mount) == -EINTR ? -EINTR : forget_removed(mount);
}

int weft_quota_claim(struct weft_mount *mount, struct weft_claim *claim,
		     const u32 ids[WEFT_QUOTA_TYPES], u64 bytes, u64 inodes)
{
	bool told = false;

	for (;; told = true) {
		int error = weft_quota_claim_some(mount, claim, ids, bytes, inodes);

		if (error ||
		    (claim->amounts[WEFT_BYTES] == bytes && claim->amounts[WEFT_INODES] == inodes))
			return error;
		weft_quota_end(mount, claim, false);
		error = told ? -EDQUOT : weft_quota_tell_all(mount);
		if (error)
			return error;
	}
}

static bool note_growth(struct weft_inode *wi, u64 bytes, u64 end)
{
	struct weft_quotas *quotas = &weft_mount_of(wi)->quotas;
	__le64 ino = cpu_to_le64(wi->vfs.i_ino);
	struct weft_growth *growth = quotas->growing;
	bool fits;

	spin_lock(&quotas->lock);
	while (growth < quotas->growing + quotas->nr_growing && growth->ino != ino)
		growth++;
	fits = growth < quotas->growing + WEFT_MAX_GROWING;
	if (fits && growth == quotas->growing + quotas->nr_growing) {
		*growth = (struct weft_growth){ .ino = ino };
		quotas->nr_growing++;
		queue_delayed_work(weft_mount_of(wi)->lease_wq, &quotas->work, PERIOD);
	}
	if (fits) {
		le64_add_cpu(&growth->bytes, bytes);
		growth->end = cpu_to_le64(max(le64_to_cpu(growth->end), end));
	}
	spin_unlock(&quotas->lock);
	return fits;
}

void weft_quota_note_growth(struct weft_inode *wi, u64 bytes, u64 end)
{
	while (!note_growth(wi, bytes, end) && !flush(weft_mount_of(wi), NULL))
		;
}

/* Frees the idle accounts that hold no grant, and returns one that does, or NULL. */
static struct weft_account *find_idle(struct weft_quotas *quotas)
{
	struct weft_account *account, *idle = NULL;
	struct hlist_node *next;
	int bucket;

	spin_lock(&quotas->lock);
	hash_for_each_safe(quotas->accounts, bucket, next, account, node) {
		if (account->claims || time_before(jiffies, account->used_at + IDLE_TIME))
			continue;
		if (account->is_limited) {
			idle = account;
		} else if (!is_current(account)) {
			hash_del(&account->node);
			kfree(account);
		}
	}
	spin_unlock(&quotas->lock);
	return idle;
}

/* Nothing else frees an account. */
static void tidy(struct work_struct *work)
{
	struct weft_mount *mount = container_of(work, struct weft_mount, quotas.work.work);
	struct weft_account *idle;

	do {
		idle = find_idle(&mount->quotas);
	} while (!flush(mount, idle) && idle);
	if (!hash_empty(mount->quotas.accounts))
		queue_delayed_work(mount->lease_wq, &mount->quotas.work, PERIOD);
}

static struct weft_op *quota_op(struct weft_mount *mount, u16 opcode,
				const struct weft_quota *quota)
{
	struct weft_op *op =
		weft_op_simple(mount->first, opcode, WEFT_REC_QUOTA, sizeof(*quota), NULL, 0);

	if (op)
		*(struct weft_quota *)weft_op_record(op) = *quota;
	return op;
}

int weft_quota_get(struct weft_mount *mount, struct weft_quota *quota)
{
	int error = forget_removed(mount) ?: flush(mount, NULL);
	struct weft_op *op = error ? NULL : quota_op(mount, WEFT_OP_GET_QUOTA, quota);
	const struct weft_quota *answer;

	if (!op)
		return error ?: -ENOMEM;
	error = weft_op_ask(op);
	answer = error ? NULL : weft_op_reply(op, WEFT_REC_QUOTA, sizeof(*answer));
	if (answer)
		*quota = *answer;
	weft_op_put(op);
	return answer ? 0 : error ?: -EIO;
}

int weft_quota_set(struct weft_mount *mount, const struct weft_quota *quota)
{
	struct weft_op *op = quota_op(mount, WEFT_OP_SET_QUOTA, quota);
	struct weft_account *account;
	int error, bucket;

	if (!op)
		return -ENOMEM;
	error = weft_op_ask(op);
	if (!error)
		weft_oplog_allow(mount->first, &op->call.request);
	weft_op_put(op);
	spin_lock(&mount->quotas.lock);
	hash_for_each(mount->quotas.accounts, bucket, account, node)
		account->until = jiffies;
	spin_unlock(&mount->quotas.lock);
	return error;
}

void weft_quotas_init(struct weft_mount *mount)
{
	mutex_init(&mount->quotas.mutex);
	spin_lock_init(&mount->quotas.lock);
	INIT_DELAYED_WORK(&mount->quotas.work, tidy);
}

void weft_quotas_destroy(struct weft_mount *mount)
{
	struct weft_account *account;
	struct hlist_node *next;
	int bucket;

	cancel_delayed_work_sync(&mount->quotas.work);
	hash_for_each_safe(mount->quotas.accounts, bucket, next, account, node)
		kfree(account);
}
