// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/mdt/quota.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include "servers/common/log.h"
#include "servers/common/scope.h"
#include "servers/mdt/canvass.h"
#include "servers/mdt/commit.h"
#include "servers/mdt/lease.h"

#define DEFAULT_GRACE (7 * 24 * 60 * 60)
#define GRANT_MS (3 * WEFT_QUOTA_SECONDS * 1000) /* by when all of it is spent and told of */
#define FREEING_MS 1000
#define SCARCE_MS 1000
#define SHARE 4 /* of what is left, at most, goes beyond what a call needs */
#define MAX_FILE_BYTES (1ULL << 56) /* that count, so that a wild figure cannot wrap a sum */
#define PATIENCE_MS 5000 /* of a grant, with an MDT that does not tell what it uses */
#define SETTABLE 0x3f

struct grant {
	SLIST_ENTRY(grant) link;
	uint64_t session, until;
	uint64_t amount[WEFT_RESOURCES];
};

struct mdt_account {
	struct weft_hash_node node;
	struct weft_quota stored;
	__le64 elsewhere[WEFT_RESOURCES]; /* on MDT0, of one that has limits */
	uint64_t elsewhere_number; /* of the canvass that told */
	bool dirty;
	uint64_t scarce_until; /* somebody waits, so nobody gets more than is needed */
	uint64_t freeing_until; /* clients may be about to forget a removed file */

	SLIST_ENTRY(mdt_account) dirty_link;
	SLIST_HEAD(, grant) grants; /* only of one that has limits */
};

static uint64_t key_of(unsigned int type, uint32_t id)
{
	return (uint64_t)type << 32 | id;
}

static struct mdt_account *account_of(struct weft_hash_node *node)
{
	return node ? container_of(node, struct mdt_account, node) : NULL;
}

static struct mdt_account *find(const struct mdt *mdt, unsigned int type, uint32_t id)
{
	return account_of(weft_hash_find(&mdt->accounts, key_of(type, id)));
}

/* For a change. One that ends up empty goes as it is stored. */
static struct mdt_account *get(struct mdt *mdt, unsigned int type, uint32_t id)
{
	struct mdt_account *account = find(mdt, type, id);

	if (!account) {
		account = weft_alloc(sizeof(*account));
		account->stored = (struct weft_quota){ .id = cpu_to_le32(id), .type = type };
		weft_hash_add(&mdt->accounts, &account->node, key_of(type, id));
	}
	if (!account->dirty)
		SLIST_INSERT_HEAD(&mdt->dirty_accounts, account, dirty_link);
	account->dirty = true;
	return account;
}

static void free_account(struct weft_hash_node *node)
{
	struct mdt_account *account = account_of(node);
	struct grant *grant;

	while ((grant = SLIST_FIRST(&account->grants))) {
		SLIST_REMOVE_HEAD(&account->grants, link);
		free(grant);
	}
	free(account);
}

static bool is_limited(const struct mdt_account *account)
{
	for (int resource = 0; account && resource < WEFT_RESOURCES; resource++)
		if (account->stored.of[resource].soft || account->stored.of[resource].hard)
			return true;
	return false;
}

static uint64_t grace_of(const struct mdt *mdt, unsigned int type, enum weft_resource resource)
{
	const struct mdt_account *root = find(mdt, type, 0);

	return (root ? le64_to_cpu(root->stored.of[resource].grace) : 0) ?: DEFAULT_GRACE;
}

static uint64_t less(uint64_t amount, uint64_t part)
{
	return amount - MIN(amount, part);
}

static uint64_t used_by(const struct mdt_account *account, enum weft_resource resource)
{
	return le64_to_cpu(account->stored.of[resource].used) +
	       le64_to_cpu(account->elsewhere[resource]);
}

/* How much more it may use, leaving grants aside. */
static uint64_t room_of(const struct mdt_account *account, enum weft_resource resource)
{
	const struct weft_quota_figures *figures = &account->stored.of[resource];
	uint64_t limit = le64_to_cpu(figures->hard);

	if (figures->due && (uint64_t)time(NULL) >= le64_to_cpu(figures->due))
		limit = le64_to_cpu(figures->soft);
	return limit ? less(limit, used_by(account, resource)) : WEFT_QUOTA_UNLIMITED;
}

struct mdt_charge mdt_charge_of(const struct mdt *mdt, const struct weft_attr *attr)
{
	if (mdt_is_far(mdt, le64_to_cpu(attr->ino)))
		return (struct mdt_charge){ 0 };
	return (struct mdt_charge){
		.bytes = MIN(le64_to_cpu(attr->blocks), MAX_FILE_BYTES / 512) * 512,
		.ids = { le32_to_cpu(attr->uid), le32_to_cpu(attr->gid),
			 le32_to_cpu(attr->project) },
		.inodes = 1,
		.is_orphan = !attr->nlink,
	};
}

static void add(struct mdt *mdt, const struct mdt_charge *charge, int sign, bool was_orphan)
{
	const uint64_t amounts[WEFT_RESOURCES] = { charge->bytes, charge->inodes };

	for (int type = 0; charge->inodes && type < WEFT_QUOTA_TYPES; type++) {
		struct mdt_account *account = get(mdt, type, charge->ids[type]);
		struct weft_quota_figures *figures = account->stored.of;

		if (sign > 0 && charge->is_orphan && !was_orphan)
			account->freeing_until = mdt->now + FREEING_MS;
		for (int i = 0; i < WEFT_RESOURCES; i++) {
			uint64_t used = le64_to_cpu(figures[i].used);

			figures[i].used =
				cpu_to_le64(sign > 0 ? used + amounts[i] : less(used, amounts[i]));
		}
	}
}

void mdt_quota_recharge(struct mdt *mdt, struct mdt_inode *inode)
{
	struct mdt_charge charge = { 0 };

	if (!inode->gone)
		charge = mdt_charge_of(mdt, &inode->stored.attr);
	if (!memcmp(&charge, &inode->charge, sizeof(charge)))
		return;
	add(mdt, &inode->charge, -1, true);
	add(mdt, &charge, 1, inode->charge.is_orphan);
	inode->charge = charge;
}

static void time_grace(const struct mdt *mdt, struct mdt_account *account)
{
	for (int resource = 0; resource < WEFT_RESOURCES; resource++) {
		struct weft_quota_figures *figures = &account->stored.of[resource];

		if (!figures->soft || used_by(account, resource) <= le64_to_cpu(figures->soft))
			figures->due = 0;
		else if (!figures->due)
			figures->due = cpu_to_le64(time(NULL) +
						   grace_of(mdt, account->stored.type, resource));
	}
}

void mdt_quotas_store(struct mdt *mdt)
{
	static const struct weft_quota empty;
	struct mdt_account *account;

	while ((account = SLIST_FIRST(&mdt->dirty_accounts))) {
		struct mdt_key key = MDT_KEY(QUOTA, account->node.key, 0);
		struct mdt_bytes tail = { account->elsewhere, mdt->several && is_limited(account) ?
								      sizeof(account->elsewhere) :
								      0 };

		SLIST_REMOVE_HEAD(&mdt->dirty_accounts, dirty_link);
		account->dirty = false;
		time_grace(mdt, account);
		if (memcmp(account->stored.of, empty.of, sizeof(empty.of))) {
			mdt_store_put_record(mdt->store, key, WEFT_REC_QUOTA, &account->stored,
					     sizeof(account->stored), tail);
			continue;
		}
		mdt_store_delete(mdt->store, key);
		weft_hash_remove(&mdt->accounts, &account->node);
		free_account(&account->node);
	}
}

static void count_all(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_INODE);
	struct weft_hash_node *node = NULL;
	struct mdt_bytes value;
	struct mdt_key key;

	if (mdt->nr_inodes > 1)
		weft_log("%s: counting the usage of %" PRIu64 " inodes", mdt->config.name,
			 mdt->nr_inodes);
	while ((node = weft_hash_walk(&mdt->accounts, node))) {
		const struct weft_quota *stored = &account_of(node)->stored;

		for (int resource = 0; resource < WEFT_RESOURCES; resource++)
			get(mdt, stored->type, le32_to_cpu(stored->id))->stored.of[resource].used =
				0;
	}
	while (mdt_scan_next(scan, &key, &value)) {
		const struct mdt_stored_inode *stored =
			weft_find(value.data, value.size, MDT_STORED_INODE, sizeof(*stored));
		struct mdt_charge charge = { 0 };

		if (stored)
			charge = mdt_charge_of(mdt, &stored->attr);
		add(mdt, &charge, 1, true);
	}
	/* Damage must not keep the MDT from starting, since its repair needs it to run. */
	if (!mdt_scan_end(scan))
		mdt->super.optional_features |= cpu_to_le64(MDT_OPTIONAL_USAGE);
	mdt->super_dirty = true;
}

int mdt_quotas_load(struct mdt *mdt)
{
	struct mdt_scan *scan = mdt_scan_kind(mdt->store, MDT_KEY_QUOTA);
	struct mdt_bytes value;
	struct mdt_key key;
	int error = 0, status;

	while (!error && mdt_scan_next(scan, &key, &value)) {
		const struct weft_quota *stored =
			weft_find(value.data, value.size, WEFT_REC_QUOTA, sizeof(*stored));
		struct mdt_account *account;

		if (!stored || stored->type >= WEFT_QUOTA_TYPES ||
		    key.major != key_of(stored->type, le32_to_cpu(stored->id))) {
			error = mdt_store_damaged(mdt->store, key);
			break;
		}
		account = weft_alloc(sizeof(*account));
		account->stored = *stored;
		if (mdt_tail(stored).size == sizeof(account->elsewhere))
			memcpy(account->elsewhere, mdt_tail(stored).data,
			       sizeof(account->elsewhere));
		weft_hash_add(&mdt->accounts, &account->node, key.major);
		mdt->nr_limited[stored->type] += is_limited(account);
	}
	status = mdt_scan_end(scan);
	if (status)
		return status;
	if (!error && !(le64_to_cpu(mdt->super.optional_features) & MDT_OPTIONAL_USAGE))
		count_all(mdt);
	return error;
}

void mdt_quotas_free(struct mdt *mdt)
{
	weft_hash_clear(&mdt->accounts, free_account);
}

void mdt_quotas_doubt(struct mdt *mdt)
{
	mdt->super.optional_features &= ~cpu_to_le64(MDT_OPTIONAL_USAGE);
	mdt->super_dirty = true;
}

int mdt_quota_check_inode(struct mdt *mdt, const uint32_t ids[WEFT_QUOTA_TYPES])
{
	for (int type = 0; type < WEFT_QUOTA_TYPES; type++) {
		const struct mdt_account *account =
			mdt->nr_limited[type] ? find(mdt, type, ids[type]) : NULL;

		if (account && !room_of(account, WEFT_INODES))
			return -EDQUOT;
	}
	return 0;
}

/* Whoever settles the file replaces this estimate. */
static void take_growth(struct mdt *mdt, struct mdt_session *session,
			const struct weft_growth *growth)
{
	struct mdt_hold *hold = mdt_hold_find(mdt, session, le64_to_cpu(growth->ino));
	struct mdt_inode *file = hold ? hold->inode : NULL;
	uint64_t blocks, most;

	if (!file || !mdt_has(file, WEFT_ATTR_UNSETTLED) || mdt_has(file, WEFT_ATTR_INLINE))
		return;
	file->growth_end = MAX(file->growth_end, MIN(le64_to_cpu(growth->end), MAX_FILE_BYTES));
	blocks = le64_to_cpu(file->stored.attr.blocks);
	most = roundup(MAX(file->growth_end, le64_to_cpu(file->stored.attr.size)), 4096) / 512;
	if (blocks >= most)
		return;
	file->stored.attr.blocks =
		cpu_to_le64(MIN(blocks + le64_to_cpu(growth->bytes) / 512, most));
	mdt_inode_dirty(mdt, file);
}

/* Drops the grant of @session and all that have lapsed, and adds up the rest. */
static void sum_other_grants(struct mdt *mdt, struct mdt_account *account, uint64_t session,
			     uint64_t sums[WEFT_RESOURCES])
{
	struct grant **link = &SLIST_FIRST(&account->grants), *grant;

	while ((grant = *link)) {
		if (grant->session == session || mdt->now >= grant->until ||
		    !mdt_session_find(mdt, grant->session)) {
			*link = SLIST_NEXT(grant, link);
			free(grant);
			continue;
		}
		for (int resource = 0; resource < WEFT_RESOURCES; resource++)
			sums[resource] =
				MIN(sums[resource] + grant->amount[resource], WEFT_QUOTA_MAX);
		link = &SLIST_NEXT(grant, link);
	}
}

/* A need that the limit can never meet makes do with a part, if that is a block or more. */
static bool is_worth_waiting(const struct mdt *mdt, const struct mdt_account *account,
			     uint64_t needed, uint64_t given, uint64_t room)
{
	return mdt->now < account->freeing_until || needed <= room || given < MIN(room, 4096);
}

static void give(struct mdt *mdt, struct mdt_account *account, uint64_t session,
		 const struct weft_quota_grant *asked, struct weft_quota_grant *answer)
{
	struct grant grant = { .session = session, .until = mdt->now + GRANT_MS };
	uint64_t others[WEFT_RESOURCES] = { 0 };

	sum_other_grants(mdt, account, session, others);
	for (int resource = 0; resource < WEFT_RESOURCES; resource++) {
		uint64_t kept = MIN(le64_to_cpu(asked->kept[resource]), WEFT_QUOTA_MAX);
		uint64_t needed = le64_to_cpu(asked->needed[resource]);
		uint64_t room = room_of(account, resource), spare, extra, given;

		if (room == WEFT_QUOTA_UNLIMITED)
			continue;
		spare = less(room, others[resource] + kept);
		extra = mdt->now < account->scarce_until ? 0 : spare / SHARE;
		given = MIN(MAX(needed, MIN(extra, le64_to_cpu(asked->given[resource]))), spare);
		if (given < needed && is_worth_waiting(mdt, account, needed, given, room)) {
			answer->flags |= WEFT_QUOTA_CONTENDED;
			account->scarce_until = mdt->now + SCARCE_MS;
			/* Two that each held a part would wait for each other. */
			given = 0;
		}
		answer->given[resource] = cpu_to_le64(given);
		grant.amount[resource] = kept + given;
	}
	if (grant.amount[WEFT_BYTES] || grant.amount[WEFT_INODES]) {
		struct grant *copy = weft_memdup(&grant, sizeof(grant));

		SLIST_INSERT_HEAD(&account->grants, copy, link);
	}
}

int mdt_serve_get_usage(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_reader reader = weft_reader(request->call.body, request->call.body_size);
	const struct weft_usage *asked;

	while ((asked = weft_read_type(&reader, WEFT_REC_USAGE, sizeof(*asked)))) {
		const struct mdt_account *account = find(mdt, asked->type, le32_to_cpu(asked->id));
		struct weft_usage *usage = mdt_reply_add(request, WEFT_REC_USAGE, sizeof(*usage));

		if (!usage)
			return -E2BIG;
		*usage = (struct weft_usage){ .id = asked->id, .type = asked->type };
		for (int resource = 0; account && resource < WEFT_RESOURCES; resource++)
			usage->used[resource] = account->stored.of[resource].used;
		if (account && mdt->now < account->freeing_until)
			usage->flags = WEFT_USAGE_FREEING;
	}
	return 0;
}

static const struct weft_usage *next_usage(struct weft_reader *reader, unsigned int type, __le32 id)
{
	const struct weft_usage *usage;

	while ((usage = weft_read_type(reader, WEFT_REC_USAGE, sizeof(*usage))))
		if (usage->type == type && usage->id == id)
			break;
	return usage;
}

static bool has_usage(const void *records, size_t size, unsigned int type, __le32 id)
{
	struct weft_reader reader = weft_reader(records, size);

	return next_usage(&reader, type, id);
}

static void add_question(struct weft_writer *questions, unsigned int type, __le32 id)
{
	struct weft_usage *usage;

	if (has_usage(questions->buffer, questions->used, type, id))
		return;
	usage = weft_write(questions, WEFT_REC_USAGE, sizeof(*usage), NULL, 0);
	if (usage)
		*usage = (struct weft_usage){ .id = id, .type = type };
}

/* Returns 0 or MDT_WAIT. Unless it @needs_all, it goes on without those that are down or slow. */
static int ask_others(struct mdt *mdt, struct mdt_request *request,
		      const struct weft_writer *questions, bool needs_all)
{
	if (!mdt->several || mdt->config.index || (!request->canvass && !questions->used))
		return 0;
	if (!request->canvass) {
		mdt_canvass_begin(mdt, request, mdt->nr_peers);
		request->patience = needs_all ? 0 : mdt->now + PATIENCE_MS;
		for (unsigned int i = 0; i < mdt->nr_peers; i++) {
			unsigned int index = mdt->peers[i].index;

			if (!needs_all && mdt_peer_is_down(mdt, index))
				request->canvass->error = -EHOSTDOWN;
			else if (index)
				mdt_canvass_ask(mdt, request->canvass, index, WEFT_OP_GET_USAGE,
						questions);
		}
	}
	return request->canvass->nr_waiting && (needs_all || mdt->now < request->patience) ?
		       MDT_WAIT :
		       0;
}

static struct weft_usage sum_of_others(const struct mdt_canvass *canvass, unsigned int type,
				       __le32 id)
{
	struct weft_reader reader = weft_reader(canvass->replies.data, canvass->replies.size);
	const struct weft_usage *usage;
	struct weft_usage sum = { 0 };

	while ((usage = next_usage(&reader, type, id))) {
		sum.flags |= usage->flags;
		for (int i = 0; i < WEFT_RESOURCES; i++)
			sum.used[i] = cpu_to_le64(
				MIN(le64_to_cpu(sum.used[i]) +
					    MIN(le64_to_cpu(usage->used[i]), WEFT_QUOTA_MAX),
				    WEFT_QUOTA_MAX));
	}
	return sum;
}

/* An earlier canvass may miss what a grant paid for that has been replaced since. */
static void learn_elsewhere(struct mdt *mdt, struct mdt_account *account,
			    const struct mdt_canvass *canvass)
{
	struct weft_usage sum;

	if (!canvass || !is_limited(account) || canvass->number < account->elsewhere_number)
		return;
	/* It may have got its limit since. */
	if (!has_usage(canvass->replies.data, canvass->replies.size, account->stored.type,
		       account->stored.id))
		return;
	sum = sum_of_others(canvass, account->stored.type, account->stored.id);
	account->elsewhere_number = canvass->number;
	if (sum.flags & WEFT_USAGE_FREEING)
		account->freeing_until = MAX(account->freeing_until, mdt->now + 1);
	for (int i = 0; i < WEFT_RESOURCES; i++)
		if ((canvass->error || canvass->nr_waiting) &&
		    le64_to_cpu(sum.used[i]) < le64_to_cpu(account->elsewhere[i]))
			sum.used[i] = account->elsewhere[i];
	if (!memcmp(account->elsewhere, sum.used, sizeof(sum.used)))
		return;
	memcpy(account->elsewhere, sum.used, sizeof(sum.used));
	get(mdt, account->stored.type, le32_to_cpu(account->stored.id));
}

static int ask_for_grants(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_reader reader = weft_reader(request->call.body, request->call.body_size);
	struct weft_writer questions = mdt_peer_writer(mdt);
	const struct weft_quota_grant *asked;

	while ((asked = weft_read_type(&reader, WEFT_REC_QUOTA_GRANT, sizeof(*asked)))) {
		if (mdt->config.index)
			return -EREMOTE;
		if (is_limited(find(mdt, asked->type, le32_to_cpu(asked->id))))
			add_question(&questions, asked->type, asked->id);
	}
	if (ask_others(mdt, request, &questions, false))
		return MDT_WAIT;
	reader = weft_reader(request->call.body, request->call.body_size);
	while ((asked = weft_read_type(&reader, WEFT_REC_QUOTA_GRANT, sizeof(*asked))))
		learn_elsewhere(mdt, find(mdt, asked->type, le32_to_cpu(asked->id)),
				request->canvass);
	return 0;
}

static int ask_for_quota(struct mdt *mdt, struct mdt_request *request,
			 const struct weft_quota *quota, bool needs_all)
{
	struct weft_writer questions = mdt_peer_writer(mdt);

	add_question(&questions, quota->type, quota->id);
	return ask_others(mdt, request, &questions, needs_all);
}

int mdt_serve_quota_grant(struct mdt *mdt, struct mdt_request *request)
{
	struct weft_reader reader = weft_reader(request->call.body, request->call.body_size);
	const struct weft_quota_grant *asked;
	const struct weft_growth *growth;
	int status;

	if (weft_scope_has(&request->call.scope, WEFT_SCOPE_READ_ONLY))
		return -EROFS;
	if (mdt_session_await_reclaim(request->session))
		return MDT_WAIT;
	/* One that has waited for other MDTs has been here before. */
	while (!request->canvass &&
	       (growth = weft_read_type(&reader, WEFT_REC_GROWTH, sizeof(*growth))))
		take_growth(mdt, request->session, growth);
	status = ask_for_grants(mdt, request);
	if (status)
		return status;
	mdt_commit(mdt);
	/* An estimate is not worth a wait for the disk. */
	mdt->needs = mdt->barrier;
	reader = weft_reader(request->call.body, request->call.body_size);
	while ((asked = weft_read_type(&reader, WEFT_REC_QUOTA_GRANT, sizeof(*asked)))) {
		struct mdt_account *account = find(mdt, asked->type, le32_to_cpu(asked->id));
		struct weft_quota_grant *answer =
			mdt_reply_add(request, WEFT_REC_QUOTA_GRANT, sizeof(*answer));

		if (!answer)
			return -E2BIG;
		answer->id = asked->id;
		answer->type = asked->type;
		for (int resource = 0; resource < WEFT_RESOURCES; resource++)
			answer->given[resource] = cpu_to_le64(WEFT_QUOTA_UNLIMITED);
		if (is_limited(account))
			give(mdt, account, mdt_session_id(request->session), asked, answer);
	}
	return 0;
}

int mdt_serve_get_quota(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_quota *asked = mdt_request_find(request, WEFT_REC_QUOTA, sizeof(*asked));
	struct weft_usage others = { 0 };
	struct mdt_account *account;
	struct weft_quota *answer;

	if (!asked)
		return MDT_MALFORMED;
	if (asked->type >= WEFT_QUOTA_TYPES)
		return -EINVAL;
	if (ask_for_quota(mdt, request, asked, true))
		return MDT_WAIT;
	if (request->canvass && request->canvass->error)
		return -EIO;
	if (request->canvass)
		others = sum_of_others(request->canvass, asked->type, asked->id);
	account = find(mdt, asked->type, le32_to_cpu(asked->id));
	learn_elsewhere(mdt, account, request->canvass);
	mdt_commit(mdt);
	answer = mdt_reply_add(request, WEFT_REC_QUOTA, sizeof(*answer));
	*answer = account ? account->stored :
			    (struct weft_quota){ .id = asked->id, .type = asked->type };
	for (int resource = 0; resource < WEFT_RESOURCES; resource++) {
		struct weft_quota_figures *figures = &answer->of[resource];

		figures->grace = cpu_to_le64(grace_of(mdt, asked->type, resource));
		figures->used = cpu_to_le64(le64_to_cpu(figures->used) +
					    le64_to_cpu(others.used[resource]));
	}
	mdt_saw(mdt, mdt->written);
	return 0;
}

/* Returns 0 or -EINVAL. */
static int edit(struct weft_quota *quota, const struct weft_quota *wish)
{
	for (int resource = 0; resource < WEFT_RESOURCES; resource++) {
		struct weft_quota_figures *figures = &quota->of[resource];

		if (wish->set & WEFT_QUOTA_SET_SOFT(resource))
			figures->soft = wish->of[resource].soft;
		if (wish->set & WEFT_QUOTA_SET_HARD(resource))
			figures->hard = wish->of[resource].hard;
		if (wish->set & WEFT_QUOTA_SET_GRACE(resource))
			figures->grace = wish->of[resource].grace;
		if (le64_to_cpu(figures->soft | figures->hard | figures->grace) >= WEFT_QUOTA_MAX ||
		    (figures->hard && le64_to_cpu(figures->soft) > le64_to_cpu(figures->hard)) ||
		    (wish->id ? figures->grace : figures->soft | figures->hard))
			return -EINVAL;
	}
	return 0;
}

int mdt_serve_set_quota(struct mdt *mdt, struct mdt_request *request)
{
	const struct weft_quota *wish = mdt_request_find(request, WEFT_REC_QUOTA, sizeof(*wish));
	struct mdt_account *account;
	struct weft_quota quota;
	int error;

	if (!wish)
		return MDT_MALFORMED;
	if (wish->type >= WEFT_QUOTA_TYPES || wish->set & ~SETTABLE)
		return -EINVAL;
	if (mdt->config.index)
		return -EREMOTE;
	if (ask_for_quota(mdt, request, wish, false))
		return MDT_WAIT;
	account = get(mdt, wish->type, le32_to_cpu(wish->id));
	quota = account->stored;
	error = edit(&quota, wish);
	if (error)
		return error;
	mdt->nr_limited[wish->type] -= is_limited(account);
	account->stored = quota;
	mdt->nr_limited[wish->type] += is_limited(account);
	learn_elsewhere(mdt, account, request->canvass);
	mdt_commit(mdt);
	mdt_reply_allowance(request, mdt_allowance(mdt, request->session));
	return 0;
}
