// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/shards.h"

#include <sodium.h>
#include <stdlib.h>

#include "servers/common/base.h"

int weftctl_shards_learn(struct weftctl_directory *dir, const struct wnet_request *answered)
{
	const struct weft_split *split =
		weft_find(answered->reply, answered->reply_size, WEFT_REC_SPLIT, sizeof(*split));
	size_t count = split ? le32_to_cpu(split->count) : 0;

	if (!count || dir->nr_shards)
		return 0;
	if (count > weft_record_tail_size(weft_record_of(split)) / sizeof(*dir->mdts))
		return -EPROTO;
	dir->mdts =
		weft_memdup(weft_record_tail(weft_record_of(split)), count * sizeof(*dir->mdts));
	dir->nr_shards = count;
	return 0;
}

uint32_t weftctl_name_holder(const struct weftctl_admin *admin, const struct weftctl_directory *dir,
			     const char *name, size_t size)
{
	__le64 hash;

	if (!dir->nr_shards || (size == 2 && !memcmp(name, "..", 2)))
		return weftctl_home(dir->ino);
	/* A cookie differs from this only at the ends of the range, and there not in its shard. */
	crypto_shorthash_siphash24((void *)&hash, (const void *)name, size,
				   admin->survey.map.hash_key);
	return WEFT_TARGET(
		WEFT_MDT,
		le16_to_cpu(dir->mdts[weft_shard_of(le64_to_cpu(hash) >> 1, dir->nr_shards)]));
}

int weftctl_find_holder(struct weftctl_admin *admin, uint64_t ino, const char *name, size_t size,
			uint32_t *mdt)
{
	struct weftctl_directory dir = { .ino = ino };
	struct weft_inode_call *call;
	int error = 0;

	if (admin->nr_mdts > 1) {
		call = weftctl_begin(admin, weftctl_home(ino), WEFT_OP_GET_STRIPING, WEFT_REC_INODE,
				     sizeof(*call), NULL, 0);
		call->ino = cpu_to_le64(ino);
		error = weftctl_try(admin) ?: weftctl_shards_learn(&dir, &admin->request);
	}
	*mdt = weftctl_name_holder(admin, &dir, name, size);
	free(dir.mdts);
	return error;
}
