// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/sched/mm.h>

#include "map.h"
#include "op.h"

#define MAP_BULK (32 << 10)

static int take_target(struct weft_mount *mount, const struct weft_target_info *info)
{
	const struct wnet_addr *addrs = weft_record_tail(weft_record_of(info));
	size_t listed = weft_record_tail_size(weft_record_of(info)) / sizeof(*addrs);
	unsigned int count = min_t(size_t, listed, WNET_MAX_ADDRS), i;
	u32 id = le32_to_cpu(info->target), kind = WEFT_TARGET_KIND(id);
	struct wnet_addr usable[WNET_MAX_ADDRS];
	struct weft_target *target;
	bool is_new;
	int error;

	if (kind != WEFT_MDT && kind != WEFT_OST)
		return 0;
	target = weft_target_get(mount, id);
	if (!target)
		return -ENOMEM;
	if (kind == WEFT_OST && le32_to_cpu(info->flags) & WEFT_TARGET_REMOVED) {
		weft_target_remove(target);
		return 0;
	}
	/* A mount uses the transport that its source names, and falls back to no other. */
	for (i = 0; i < count; i++) {
		usable[i] = addrs[i];
		usable[i].net = mount->options.mgs[0].net;
	}
	if (!count)
		weft_log(warn, mount, "%s%u has no address that this node can reach",
			 kind == WEFT_MDT ? "MDT" : "OST", WEFT_TARGET_INDEX(id));
	is_new = !READ_ONCE(target->in_map);
	error = weft_target_route(mount, target, le32_to_cpu(info->epoch), usable, count);
	if (!error && is_new && kind == WEFT_MDT)
		WRITE_ONCE(mount->cluster.nr_mdts, mount->cluster.nr_mdts + 1);
	return error;
}

/* Returns 1 if there is more to read. */
static int take_map(struct weft_mount *mount, const struct weft_op *op)
{
	const struct weft_map *map = weft_op_reply(op, WEFT_REC_MAP, sizeof(*map));
	struct weft_reader reader = weft_reader(op->bulk, op->call.request.bulk_received);
	struct weft_cluster *cluster = &mount->cluster;
	const struct weft_target_info *info;
	__le64 key[2];

	if (!map)
		return -EIO;
	if (le64_to_cpu(map->required_features) & ~(u64)WEFT_FEATURES)
		return -EPROTONOSUPPORT;
	if (cluster->version && memcmp(cluster->uuid, map->uuid, WEFT_UUID_SIZE))
		return -ESTALE;
	while ((info = weft_read_type(&reader, WEFT_REC_TARGET, sizeof(*info)))) {
		int error = take_target(mount, info);

		if (error)
			return error;
	}
	memcpy(cluster->uuid, map->uuid, WEFT_UUID_SIZE);
	memcpy(key, map->hash_key, sizeof(key));
	cluster->hash_key = (siphash_key_t){ { le64_to_cpu(key[0]), le64_to_cpu(key[1]) } };
	cluster->version = le64_to_cpu(map->version);
	return !!(le32_to_cpu(map->flags) & WEFT_MAP_PARTIAL);
}

static int fetch(struct weft_mount *mount, u32 flags)
{
	struct weft_map_query *query;
	struct weft_op_shape shape = {
		.opcode = WEFT_OP_GET_MAP,
		.target = mount->cluster.mgt,
		.records = WEFT_RECORD_SIZE(sizeof(*query), 0),
	};
	struct weft_op *op = weft_op_create(mount->first, &shape);
	int result;

	if (!op)
		return -ENOMEM;
	query = weft_write(&op->call.body, WEFT_REC_MAP_QUERY, sizeof(*query), NULL, 0);
	query->since = cpu_to_le64(mount->cluster.version);
	query->flags = cpu_to_le32(flags);
	result = weft_op_add_bulk(op, MAP_BULK, WNET_BULK_IN) ?:
			 weft_op_run(op)		      ?:
								take_map(mount, op);
	weft_op_put(op);
	return result;
}

static void watch(struct work_struct *work)
{
	struct weft_mount *mount = container_of(work, struct weft_mount, cluster.watch_work.work);
	unsigned int nofs = memalloc_nofs_save();
	int result = fetch(mount, WEFT_MAP_WAIT);

	memalloc_nofs_restore(nofs);
	if (result == -ESTALE || result == -EPROTONOSUPPORT) {
		weft_log(err, mount, "%s; mount it again",
			 result == -ESTALE ? "the filesystem has been formatted anew" :
					     "the filesystem now needs a newer client");
		weft_cluster_stop(mount);
	}
	if (!READ_ONCE(mount->cluster.stopped))
		queue_delayed_work(mount->session_wq, &mount->cluster.watch_work,
				   result < 0 ? HZ : 0);
}

void weft_map_init(struct weft_mount *mount)
{
	INIT_DELAYED_WORK(&mount->cluster.watch_work, watch);
}

int weft_map_start(struct weft_mount *mount)
{
	struct weft_cluster *cluster = &mount->cluster;
	int result;

	cluster->mgt = weft_target_get(mount, WEFT_TARGET(WEFT_MGT, 0));
	if (!cluster->mgt)
		return -ENOMEM;
	result = weft_target_route(mount, cluster->mgt, 0, mount->options.mgs,
				   mount->options.nr_mgs);
	if (result)
		return result;
	do {
		result = fetch(mount, 0);
	} while (result > 0);
	if (!result)
		queue_delayed_work(mount->session_wq, &cluster->watch_work, 0);
	return result;
}
