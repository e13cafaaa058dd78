// SPDX-License-Identifier: GPL-2.0-or-later
#include <crypto/algapi.h>
#include <linux/fs_context.h>
#include <linux/slab.h>

#include "scope.h"
#include "target.h"

/* A STATFS over a connection of its own. */
struct trial {
	struct wnet_request request;
	struct completion over;
	int error;
	u64 body[WEFT_CALLER_SIZE / sizeof(u64)];
	u64 reply[32];
};

int weft_scope_adopt(struct weft_mount *mount)
{
	struct group_info *groups;
	struct cred *nobody;

	if (weft_scope_is_read_only(mount))
		mount->sb->s_flags |= SB_RDONLY;
	if (!(le32_to_cpu(mount->scope.flags) & WEFT_SCOPE_ROOT_SQUASH))
		return 0;
	groups = groups_alloc(0);
	if (!groups)
		return -ENOMEM;
	nobody = prepare_creds();
	if (nobody) {
		nobody->fsuid = KUIDT_INIT(WEFT_NOBODY);
		nobody->fsgid = KGIDT_INIT(WEFT_NOBODY);
		cap_clear(nobody->cap_effective);
		set_groups(nobody, groups);
	}
	put_group_info(groups);
	mount->nobody = nobody;
	return nobody ? 0 : -ENOMEM;
}

void weft_capability_write(struct weft_writer *writer, const struct weft_inode *wi)
{
	__le64 mac = READ_ONCE(wi->mac);
	struct weft_capability *capability;

	if (!mac)
		return;
	capability = weft_write(writer, WEFT_REC_CAPABILITY, sizeof(*capability), NULL, 0);
	capability->ino = cpu_to_le64(wi->vfs.i_ino);
	capability->mac = mac;
}

static void end_trial(void *context, int error)
{
	struct trial *trial = context;

	cmpxchg(&trial->error, 1, error);
	complete(&trial->over);
}

static void trial_answered(struct wnet_request *request)
{
	end_trial(container_of(request, struct trial, request), request->status);
}

static int try_key(struct weft_mount *mount, const u8 *key, struct trial *trial)
{
	static const struct wnet_peer_ops ops = { .failed = end_trial };
	struct weft_writer body = weft_writer(trial->body, sizeof(trial->body));
	struct weft_target *mdt = mount->first->mdt;
	struct wnet_peer_config config;
	struct wnet_peer *peer;
	int error;

	if (!weft_target_describe(mount, mdt, &config))
		return -EHOSTUNREACH;
	config.key = key;
	config.ops = &ops;
	config.context = trial;
	weft_actor_write(&body, &(struct weft_actor){})->epoch = cpu_to_le32(READ_ONCE(mdt->epoch));
	trial->request = (struct wnet_request){
		.service = mdt->id,
		.opcode = WEFT_OP_STATFS,
		.body = trial->body,
		.body_size = body.used,
		.reply = trial->reply,
		.reply_room = sizeof(trial->reply),
		.done = trial_answered,
	};
	trial->error = 1;
	init_completion(&trial->over);
	peer = wnet_peer_create(&config);
	if (IS_ERR(peer))
		return PTR_ERR(peer);
	wnet_submit(peer, &trial->request);
	error = wait_for_completion_killable(&trial->over) ? -EINTR : trial->error;
	wnet_peer_destroy(peer);
	return error;
}

static bool has_same_scope(const struct weft_mount *mount, const struct trial *trial)
{
	static const struct weft_scope full;
	const struct weft_scope *scope =
		weft_find(trial->reply, trial->request.reply_size, WEFT_REC_SCOPE, sizeof(*scope)) ?:
			&full;

	return weft_scope_root(scope) == weft_scope_root(&mount->scope) &&
	       scope->flags == mount->scope.flags;
}

/* A key that failed later would leave data here that can no longer be written. */
int weft_scope_change_key(struct weft_mount *mount, struct fs_context *fc, const u8 *key)
{
	struct trial *trial;
	int error;

	if (!crypto_memneq(key, mount->options.key, WNET_KEY_SIZE))
		return 0;
	trial = kzalloc(sizeof(*trial), GFP_KERNEL);
	if (!trial)
		return -ENOMEM;
	error = try_key(mount, key, trial);
	if (error == -EKEYREJECTED)
		errorf(fc, "the MDT does not know the new key");
	else if (error)
		errorf(fc, "cannot try the new key on the MDT (%pe)", ERR_PTR(error));
	else if (!has_same_scope(mount, trial))
		error = invalf(fc,
			       "the new key has another directory or other rights; unmount first");
	kfree(trial);
	return error < -EHWPOISON ? -EIO : error ?: weft_cluster_set_key(mount, key);
}
