// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "early.h"
#include "recall.h"
#include "session.h"
#include "target.h"
#include "trace.h"

#define NO_SLOT (-1)
#define RETRY_DELAY (HZ / 4)
/* Commits end recalls, which other changes wait for: they have slots of their own. */
#define URGENT_SLOTS GENMASK_ULL(WEFT_MAX_SLOTS - 1, WEFT_MAX_SLOTS - WNET_URGENT_CREDITS / 2)

/* Lives as long as the mount. Targets of a kind at the same addresses share one. */
struct weft_server {
	struct list_head link;
	struct weft_mount *mount;
	struct wnet_peer *peer;
	enum weft_target_kind kind;
	atomic_t failures; /* since it was last reached */
	unsigned int nr_addrs;
	struct wnet_addr addrs[WNET_MAX_ADDRS];
};

static bool needs_slot(const struct weft_call *call)
{
	switch (call->request.opcode) {
	case WEFT_OP_BATCH:
	case WEFT_OP_LOG:
	case WEFT_OP_WRITE:
	case WEFT_OP_CUT:
	case WEFT_OP_PUNCH:
	case WEFT_OP_ALLOCATE:
	case WEFT_OP_BEGIN_EARLY:
	case WEFT_OP_END_EARLY:
		return true;
	default:
		return false;
	}
}

static bool is_urgent(const struct weft_call *call)
{
	return call->request.flags & WNET_URGENT;
}

static bool take_slot(struct weft_target *target, struct weft_call *call)
{
	struct weft_caller *caller = weft_call_caller(call);
	u64 free = ~target->busy_slots & (is_urgent(call) ? URGENT_SLOTS : ~URGENT_SLOTS);

	if (!free)
		return false;
	call->slot = __ffs64(free);
	target->busy_slots |= BIT_ULL(call->slot);
	caller->slot = cpu_to_le16(call->slot);
	caller->seq = cpu_to_le64(++target->last_seq);
	if (call->visible)
		weft_early_decide(call);
	return true;
}

/* Returns the server to hand the call to, or NULL if the call must wait. */
static struct weft_server *assign(struct weft_target *target, struct weft_call *call)
{
	lockdep_assert_held(&target->lock);
	if (!target->server || (target->paused && !READ_ONCE(call->mount->cluster.stopped))) {
		list_move_tail(&call->link, &target->unrouted);
		return NULL;
	}
	list_move_tail(&call->link, &target->sent);
	call->server = target->server;
	weft_call_caller(call)->epoch = cpu_to_le32(target->epoch);
	if (call->visible)
		weft_early_label(call);
	return call->server;
}

static void route(struct weft_target *target, struct weft_call *call)
{
	if (assign(target, call))
		wnet_submit(call->server->peer, &call->request);
}

static void cancel_strays(struct weft_target *target)
{
	struct weft_call *call;

	list_for_each_entry(call, &target->sent, link)
		if (call->server != target->server || target->removed)
			wnet_cancel(call->server->peer, &call->request);
}

static void route_waiting(struct weft_target *target)
{
	struct weft_call *call, *next;
	LIST_HEAD(waiting);

	target->paused = false;
	list_splice_init(&target->unrouted, &waiting);
	list_for_each_entry_safe(call, next, &waiting, link)
		route(target, call);
}

static void pass_slot_on(struct weft_target *target, struct weft_call *call)
{
	struct weft_call *next;

	if (call->slot == NO_SLOT)
		return;
	target->busy_slots &= ~BIT_ULL(call->slot);
	call->slot = NO_SLOT;
	next = list_first_entry_or_null(&target->slotless[is_urgent(call)], struct weft_call, link);
	if (next && take_slot(target, next))
		route(target, next);
}

/* An MDT that has started again, or elsewhere, waits to hear from each session. */
static void renew_session(struct weft_mount *mount, const struct weft_target *target)
{
	struct weft_session *session = xa_load(&mount->sessions, WEFT_TARGET_INDEX(target->id));

	if (session && session->mdt == target)
		weft_session_renew_now(session);
}

static void request_done(struct wnet_request *request)
{
	struct weft_call *call = container_of(request, struct weft_call, request);
	struct weft_target *target = call->target;
	struct weft_mount *mount = call->mount;
	int status = request->status;

	spin_lock(&target->lock);
	if (status == -ECANCELED || status == -WEFT_ENOTARGET) {
		if (!call->withdrawn && !target->removed) {
			if (status == -WEFT_ENOTARGET && call->server == target->server) {
				target->paused = true;
				queue_delayed_work(mount->session_wq, &mount->cluster.retry_work,
						   RETRY_DELAY -
							   get_random_u32() % (RETRY_DELAY / 2));
				renew_session(mount, target);
			}
			call->server = NULL;
			route(target, call);
			spin_unlock(&target->lock);
			return;
		}
		request->status = call->withdrawn ? -ETIMEDOUT : -ESHUTDOWN;
	}
	if (call->visible && weft_early_answered(call) && !target->removed) {
		call->server = NULL;
		route(target, call);
		spin_unlock(&target->lock);
		return;
	}
	call->server = NULL;
	list_del_init(&call->link);
	pass_slot_on(target, call);
	spin_unlock(&target->lock);

	trace_weft_reply(call);
	atomic_long_add(request->bulk_received, &mount->bytes_received);
	if (status == -WEFT_EEVICTED)
		weft_session_lost(call->session, le64_to_cpu(weft_call_caller(call)->session));
	call->done(call);
}

static void end_unsent(struct weft_call *call, int status)
{
	call->request.status = status;
	call->request.reply_size = 0;
	call->request.bulk_received = 0;
	call->done(call);
}

void weft_call_init(struct weft_call *call, struct weft_session *session,
		    struct weft_target *target, u16 opcode, void *body, size_t body_room)
{
	struct weft_actor actor;

	*call = (struct weft_call){
		.request = { .service = target->id, .opcode = opcode, .done = request_done },
		.body = weft_writer(body, body_room),
		.mount = session->mount,
		.session = session,
		.target = target,
		.slot = NO_SLOT,
	};
	INIT_LIST_HEAD(&call->link);
	weft_actor_of_current(&session->mount->jobs, &actor);
	weft_actor_write(&call->body, &actor)->session = cpu_to_le64(READ_ONCE(session->id));
}

unsigned int weft_map_bulk(struct bio_vec *vecs, void *memory, size_t size)
{
	struct bio_vec *vec;

	for (vec = vecs; size; size -= vec->bv_len, memory += vec->bv_len, vec++) {
		vec->bv_page =
			is_vmalloc_addr(memory) ? vmalloc_to_page(memory) : virt_to_page(memory);
		vec->bv_offset = offset_in_page(memory);
		vec->bv_len = min(size, PAGE_SIZE - vec->bv_offset);
	}
	return vec - vecs;
}

void weft_call_submit(struct weft_call *call, bool at_once)
{
	struct weft_target *target = call->target;
	struct weft_server *server = NULL;
	struct weft_mount *mount = call->mount;

	call->request.body = call->body.buffer;
	call->request.body_size = call->body.used;
	atomic_long_inc(&mount->requests[call->request.opcode]);
	trace_weft_request(call);

	spin_lock(&target->lock);
	if (READ_ONCE(mount->cluster.stopped) || target->removed) {
		spin_unlock(&target->lock);
		end_unsent(call, -ESHUTDOWN);
		return;
	}
	if (needs_slot(call) && !take_slot(target, call))
		list_add_tail(&call->link, &target->slotless[is_urgent(call)]);
	else if (at_once)
		server = assign(target, call);
	else
		route(target, call);
	spin_unlock(&target->lock);
	if (!server)
		return;
	wnet_submit_now(server->peer, &call->request);
	spin_lock(&target->lock);
	if (server != target->server || target->removed)
		cancel_strays(target);
	spin_unlock(&target->lock);
}

void weft_call_withdraw(struct weft_call *call)
{
	struct weft_target *target = call->target;
	bool unsent;

	spin_lock(&target->lock);
	call->withdrawn = true;
	unsent = !call->server && !list_empty(&call->link);
	if (unsent)
		list_del_init(&call->link);
	else if (call->server)
		wnet_cancel(call->server->peer, &call->request);
	spin_unlock(&target->lock);
	if (unsent)
		end_unsent(call, -ETIMEDOUT);
}

int weft_call_error(const struct weft_call *call)
{
	int status = call->request.status;

	/* The numbers above EHWPOISON are the kernel's own, and steer the VFS. */
	if (status == -WEFT_EEVICTED || status == -ESHUTDOWN || status < -EHWPOISON)
		return -EIO;
	return status;
}

struct weft_target *weft_target_get(struct weft_mount *mount, u32 id)
{
	struct weft_target *target = xa_load(&mount->cluster.targets, id), *other;

	if (target)
		return target;
	target = kzalloc(sizeof(*target), GFP_NOFS);
	if (!target)
		return NULL;
	target->id = id;
	spin_lock_init(&target->lock);
	mutex_init(&target->grant_mutex);
	target->grant_until = jiffies;
	INIT_LIST_HEAD(&target->unrouted);
	INIT_LIST_HEAD(&target->sent);
	INIT_LIST_HEAD(&target->slotless[0]);
	INIT_LIST_HEAD(&target->slotless[1]);
	other = xa_cmpxchg(&mount->cluster.targets, id, NULL, target, GFP_NOFS);
	if (!other)
		return target;
	kfree(target);
	return xa_is_err(other) ? NULL : other;
}

bool weft_cluster_has(struct weft_mount *mount, u32 id)
{
	struct weft_target *target = xa_load(&mount->cluster.targets, id);

	return target && READ_ONCE(target->in_map);
}

static void server_connected(void *context)
{
	struct weft_server *server = context;
	char addr[WNET_ADDR_TEXT_SIZE];
	struct weft_session *session;
	unsigned long index;

	wnet_addr_format(server->addrs, addr);
	if (atomic_xchg(&server->failures, 0) > 1)
		weft_log(info, server->mount, "the server at %s is back", addr);
	xa_for_each(&server->mount->sessions, index, session)
		if (READ_ONCE(session->mdt->server) == server)
			weft_session_renew_now(session);
}

static void server_failed(void *context, int error)
{
	struct weft_server *server = context;
	struct weft_cluster *cluster = &server->mount->cluster;
	unsigned int failures = atomic_inc_return(&server->failures);
	bool refused = error == -EKEYREJECTED || error == -ENOENT || error == -EPROTONOSUPPORT;
	char addr[WNET_ADDR_TEXT_SIZE];

	wnet_addr_format(server->addrs, addr);
	if (!READ_ONCE(cluster->mounting)) {
		if (failures == 2)
			weft_log(warn, server->mount, "waiting for the server at %s (%pe)", addr,
				 ERR_PTR(error));
	} else if ((refused || server->kind != WEFT_MGT || failures >= server->nr_addrs) &&
		   !cmpxchg(&cluster->mount_error, 0, error)) {
		strscpy(cluster->mount_error_addr, addr, sizeof(cluster->mount_error_addr));
		weft_cluster_stop(server->mount);
	}
}

static int server_request(void *context, u16 opcode, const void *body, size_t size)
{
	struct weft_server *server = context;

	if (opcode == WEFT_OP_VISIBLE && server->kind == WEFT_OST)
		return weft_early_receive(server->mount, body, size);
	if (opcode != WEFT_OP_RECALL || server->kind != WEFT_MDT)
		return -EOPNOTSUPP;
	return weft_recall_receive(server->mount, body, size);
}

static const struct wnet_peer_ops server_ops = {
	.connected = server_connected,
	.failed = server_failed,
	.request = server_request,
};

static struct wnet_peer_config describe(struct weft_mount *mount, enum weft_target_kind kind,
					const struct wnet_addr *addrs, unsigned int nr_addrs)
{
	return (struct wnet_peer_config){
		.net = mount->net,
		.realm = mount->options.fs_name,
		.key = mount->options.key,
		.addrs = addrs,
		.nr_addrs = nr_addrs,
		.alternatives = kind == WEFT_MGT,
		.no_bulk_checksum = kind == WEFT_OST && mount->options.no_checksum,
		.features = WEFT_FEATURES,
	};
}

bool weft_target_describe(struct weft_mount *mount, struct weft_target *target,
			  struct wnet_peer_config *config)
{
	const struct weft_server *server = READ_ONCE(target->server);

	if (server)
		*config = describe(mount, server->kind, server->addrs, server->nr_addrs);
	return server;
}

static struct weft_server *get_server(struct weft_mount *mount, enum weft_target_kind kind,
				      const struct wnet_addr *addrs, unsigned int nr_addrs)
{
	struct wnet_peer_config config = describe(mount, kind, addrs, nr_addrs);
	struct weft_cluster *cluster = &mount->cluster;
	struct weft_server *server;
	struct wnet_peer *peer;

	list_for_each_entry(server, &cluster->servers, link)
		if (server->kind == kind && server->nr_addrs == nr_addrs &&
		    !memcmp(server->addrs, addrs, nr_addrs * sizeof(*addrs)))
			return server;

	server = kzalloc(sizeof(*server), GFP_NOFS);
	if (!server)
		return ERR_PTR(-ENOMEM);
	server->mount = mount;
	server->kind = kind;
	server->nr_addrs = nr_addrs;
	memcpy(server->addrs, addrs, nr_addrs * sizeof(*addrs));
	config.context = server;
	config.ops = &server_ops;
	peer = wnet_peer_create(&config);
	if (IS_ERR(peer)) {
		kfree(server);
		return ERR_CAST(peer);
	}
	server->peer = peer;

	spin_lock(&cluster->lock);
	list_add_tail(&server->link, &cluster->servers);
	if (cluster->stopped)
		wnet_peer_shutdown(peer);
	spin_unlock(&cluster->lock);
	return server;
}

int weft_target_route(struct weft_mount *mount, struct weft_target *target, u32 epoch,
		      const struct wnet_addr *addrs, unsigned int nr_addrs)
{
	struct weft_server *server = NULL;
	bool moved;

	if (nr_addrs) {
		mutex_lock(&mount->cluster.key_mutex);
		server = get_server(mount, WEFT_TARGET_KIND(target->id), addrs, nr_addrs);
		mutex_unlock(&mount->cluster.key_mutex);
		if (IS_ERR(server))
			return PTR_ERR(server);
	}
	spin_lock(&target->lock);
	target->in_map = true;
	moved = epoch != target->epoch || (server && server != target->server);
	target->epoch = epoch;
	if (server && server != target->server) {
		WRITE_ONCE(target->server, server);
		cancel_strays(target);
	}
	if (moved)
		renew_session(mount, target);
	route_waiting(target);
	spin_unlock(&target->lock);
	return 0;
}

/* Drops the lock meanwhile. */
static void end_waiting(struct weft_target *target)
{
	struct weft_call *call;
	LIST_HEAD(unsent);

	list_splice_init(&target->unrouted, &unsent);
	list_splice_init(&target->slotless[0], &unsent);
	list_splice_init(&target->slotless[1], &unsent);
	/* weft_call_withdraw() must not find them half ended. */
	while ((call = list_first_entry_or_null(&unsent, struct weft_call, link))) {
		list_del_init(&call->link);
		spin_unlock(&target->lock);
		end_unsent(call, -ESHUTDOWN);
		spin_lock(&target->lock);
	}
}

void weft_target_remove(struct weft_target *target)
{
	spin_lock(&target->lock);
	target->in_map = false;
	target->removed = true;
	cancel_strays(target);
	end_waiting(target);
	spin_unlock(&target->lock);
}

static void retry_paused(struct work_struct *work)
{
	struct weft_cluster *cluster = container_of(work, struct weft_cluster, retry_work.work);
	struct weft_target *target;
	unsigned long id;

	xa_for_each(&cluster->targets, id, target) {
		spin_lock(&target->lock);
		route_waiting(target);
		spin_unlock(&target->lock);
	}
}

void weft_cluster_init(struct weft_mount *mount)
{
	struct weft_cluster *cluster = &mount->cluster;

	xa_init(&cluster->targets);
	spin_lock_init(&cluster->lock);
	mutex_init(&cluster->key_mutex);
	INIT_LIST_HEAD(&cluster->servers);
	INIT_DELAYED_WORK(&cluster->retry_work, retry_paused);
	cluster->mounting = true;
}

int weft_cluster_set_key(struct weft_mount *mount, const u8 *key)
{
	struct weft_server *server;
	int error = 0;

	mutex_lock(&mount->cluster.key_mutex);
	list_for_each_entry(server, &mount->cluster.servers, link)
		error = wnet_peer_set_key(server->peer, key) ?: error;
	if (!error)
		memcpy(mount->options.key, key, WNET_KEY_SIZE);
	mutex_unlock(&mount->cluster.key_mutex);
	return error;
}

bool weft_cluster_is_stuck(struct weft_mount *mount)
{
	struct weft_target *target;
	unsigned long id;
	bool stuck = false;

	xa_for_each(&mount->cluster.targets, id, target) {
		if (target == mount->cluster.mgt)
			continue;
		spin_lock(&target->lock);
		stuck |= !list_empty(&target->unrouted) ||
			 (!list_empty(&target->sent) && atomic_read(&target->server->failures));
		spin_unlock(&target->lock);
	}
	return stuck;
}

void weft_cluster_stop(struct weft_mount *mount)
{
	struct weft_cluster *cluster = &mount->cluster;
	struct weft_server *server;
	struct weft_target *target;
	unsigned long id;

	spin_lock(&cluster->lock);
	WRITE_ONCE(cluster->stopped, true);
	list_for_each_entry(server, &cluster->servers, link)
		wnet_peer_shutdown(server->peer);
	spin_unlock(&cluster->lock);

	xa_for_each(&cluster->targets, id, target) {
		spin_lock(&target->lock);
		end_waiting(target);
		spin_unlock(&target->lock);
	}
	wake_up_all(&mount->changed);
}

void weft_cluster_disconnect(struct weft_mount *mount)
{
	struct weft_server *server;

	list_for_each_entry(server, &mount->cluster.servers, link)
		wnet_peer_destroy(server->peer);
}

void weft_cluster_destroy(struct weft_mount *mount)
{
	struct weft_cluster *cluster = &mount->cluster;
	struct weft_server *server, *next;
	struct weft_target *target;
	unsigned long id;

	cancel_delayed_work_sync(&cluster->retry_work);
	list_for_each_entry_safe(server, next, &cluster->servers, link)
		kfree(server);
	xa_for_each(&cluster->targets, id, target)
		kfree(target);
	xa_destroy(&cluster->targets);
}
