// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/slab.h>

#include "io.h"
#include "objects.h"

struct fan {
	struct weft_inode *wi;
	struct weft_use use;
	void *layout;
	u16 opcode;
	u32 extent_flags;
	struct completion done;
	struct work_struct release_work;

	spinlock_t lock; /* what follows */
	unsigned int pending;
	bool orphan;
	int error;
	struct weft_objects_sum sum;
};

struct object_call {
	struct weft_call call;
	struct fan *fan;
	const struct weft_component *component;
	unsigned int stripe;
	u64 body[WEFT_EXTENT_BODY / sizeof(u64)];
	u64 reply[32];
};

static void release(struct fan *fan)
{
	weft_use_end(fan->wi, &fan->use);
	kfree(fan->layout);
	kfree(fan);
}

static void release_orphan(struct work_struct *work)
{
	struct fan *fan = container_of(work, struct fan, release_work);
	struct weft_inode *wi = fan->wi;

	release(fan);
	weft_use_abandoned_end(wi);
}

static void end_one(struct fan *fan, int error)
{
	bool release_now = false;

	spin_lock(&fan->lock);
	fan->error = fan->error ?: error;
	if (!--fan->pending) {
		release_now = fan->orphan;
		complete(&fan->done);
	}
	spin_unlock(&fan->lock);
	if (release_now)
		queue_work(weft_finish_wq, &fan->release_work);
}

static void add_info(const struct object_call *object, const struct weft_object_info *info)
{
	const struct weft_component *component = object->component;
	u64 limit = weft_object_size(component, object->stripe, MAX_LFS_FILESIZE);
	u64 size = min(le64_to_cpu(info->size), limit);
	struct fan *fan = object->fan;
	struct weft_objects_sum *sum = &fan->sum;

	if (le32_to_cpu(info->flags) & WEFT_OBJECT_EXISTS && limit)
		weft_piece_exists(fan->wi, weft_file_offset(component, object->stripe, 0));
	spin_lock(&fan->lock);
	if (size) {
		sum->size =
			max(sum->size, weft_file_offset(component, object->stripe, size - 1) + 1);
		sum->mtime = weft_later(sum->mtime, weft_time_from_wire(&info->mtime));
	}
	sum->blocks += le64_to_cpu(info->blocks);
	sum->found = min(sum->found,
			 weft_file_offset(component, object->stripe, le64_to_cpu(info->found)));
	spin_unlock(&fan->lock);
}

static void object_done(struct weft_call *call)
{
	struct object_call *object = container_of(call, struct object_call, call);
	const struct weft_object_info *info;
	struct fan *fan = object->fan;
	int error = weft_call_error(call);

	if (!error) {
		info = weft_find(object->reply, call->request.reply_size, WEFT_REC_OBJECT_INFO,
				 sizeof(*info));
		if (info)
			add_info(object, info);
		else
			error = -EIO;
	}
	kfree(object);
	end_one(fan, error);
}

static int send_one(struct fan *fan, const struct weft_component *component, unsigned int stripe,
		    u64 offset, u64 length)
{
	struct weft_mount *mount = weft_mount_of(fan->wi);
	u16 ost = le16_to_cpu(weft_stripes(component)[stripe].ost);
	struct weft_target *target = weft_target_get(mount, WEFT_TARGET(WEFT_OST, ost));
	struct object_call *object = target ? kmalloc(sizeof(*object), GFP_NOFS) : NULL;
	struct weft_extent *extent;

	if (!object)
		return -ENOMEM;
	weft_call_init(&object->call, fan->wi->session, target, fan->opcode, object->body,
		       sizeof(object->body));
	extent = weft_write(&object->call.body, WEFT_REC_EXTENT, sizeof(*extent), NULL, 0);
	weft_extent_init(extent, fan->wi, component, stripe);
	extent->flags |= cpu_to_le32(fan->extent_flags);
	extent->offset = cpu_to_le64(offset);
	extent->length = cpu_to_le64(length);
	weft_capability_write(&object->call.body, fan->wi);
	object->call.request.reply = object->reply;
	object->call.request.reply_room = sizeof(object->reply);
	object->call.done = object_done;
	object->fan = fan;
	object->component = component;
	object->stripe = stripe;

	spin_lock(&fan->lock);
	fan->pending++;
	spin_unlock(&fan->lock);
	weft_call_submit(&object->call, false);
	return 0;
}

static int send_component(struct fan *fan, const struct weft_component *component, u64 start,
			  u64 end)
{
	u64 first = max(start, le64_to_cpu(component->start));
	unsigned int stripe;
	int error = 0;

	if (first >= min(end, le64_to_cpu(component->end)))
		return 0;
	if (!(component->flags & WEFT_COMPONENT_PLACED)) {
		spin_lock(&fan->lock);
		if (fan->opcode == WEFT_OP_SEEK_HOLE || fan->extent_flags & WEFT_EXTENT_UNBACKED)
			fan->sum.found = min(fan->sum.found, first);
		spin_unlock(&fan->lock);
		return 0;
	}
	for (stripe = 0; !error && stripe < weft_stripes_listed(component); stripe++) {
		u64 from = weft_object_size(component, stripe, start);
		u64 to = weft_object_size(component, stripe, end);

		if (from < to)
			error = send_one(fan, component, stripe, from, to - from);
	}
	return error;
}

/* Another task's PREPARE may swap the layout for a larger one. */
static void *copy_layout(struct weft_inode *wi, size_t *size)
{
	for (;;) {
		size_t room = READ_ONCE(wi->layout_size);
		void *layout = kmalloc(room, GFP_NOFS);

		if (!layout)
			return NULL;
		spin_lock(&wi->lock);
		*size = wi->layout_size;
		if (*size <= room)
			memcpy(layout, wi->layout, *size);
		spin_unlock(&wi->lock);
		if (*size <= room)
			return layout;
		kfree(layout);
	}
}

static void abandon(struct fan *fan)
{
	bool ended;

	weft_use_abandon(fan->wi);
	spin_lock(&fan->lock);
	fan->orphan = true;
	ended = !fan->pending;
	spin_unlock(&fan->lock);
	if (ended)
		queue_work(weft_finish_wq, &fan->release_work);
}

static int run(struct weft_inode *wi, const struct weft_use *use, u16 opcode, u32 extent_flags,
	       u64 start, u64 end, struct weft_objects_sum *sum)
{
	struct fan *fan = kzalloc(sizeof(*fan), GFP_NOFS);
	const struct weft_component *component;
	struct weft_reader reader;
	int error = 0;
	size_t size;

	if (fan)
		fan->layout = copy_layout(wi, &size);
	if (!fan || !fan->layout) {
		kfree(fan);
		return -ENOMEM;
	}
	fan->wi = wi;
	fan->use = weft_use_copy(wi, use);
	fan->opcode = opcode;
	fan->extent_flags = extent_flags;
	fan->pending = 1;
	fan->sum.found = WEFT_EOF;
	fan->sum.mtime.tv_sec = TIME64_MIN;
	spin_lock_init(&fan->lock);
	init_completion(&fan->done);
	INIT_WORK(&fan->release_work, release_orphan);

	reader = weft_reader(fan->layout, size);
	while (!error && (component = weft_next_component(&reader)))
		error = send_component(fan, component, start, end);
	end_one(fan, error);

	if (wait_for_completion_killable(&fan->done)) {
		abandon(fan);
		return -EINTR;
	}
	spin_lock(&fan->lock);
	error = fan->error;
	*sum = fan->sum;
	spin_unlock(&fan->lock);
	release(fan);
	return error;
}

int weft_objects_run(struct weft_inode *wi, const struct weft_use *use, u16 opcode, u64 start,
		     u64 end, struct weft_objects_sum *sum)
{
	return run(wi, use, opcode, 0, start, end, sum);
}

int weft_objects_back(struct weft_inode *wi, const struct weft_use *use, u64 start, u64 end)
{
	struct weft_objects_sum sum;
	int error = run(wi, use, WEFT_OP_STAT, WEFT_EXTENT_UNBACKED, start, end, &sum);

	/* An older OST cannot tell. */
	return error == -EOPNOTSUPP ? 0 : error ?: sum.found >= end;
}
