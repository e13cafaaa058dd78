// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/task.h"

#include <sys/stat.h>
#include <unistd.h>

#include "servers/common/base.h"

static uint32_t target_of(const struct weftctl_admin *admin, const struct weftctl_task *task)
{
	if (task->kind == WEFTCTL_OPEN || task->kind == WEFTCTL_CLOSE)
		return weftctl_mdt(admin, task->which);
	if (task->kind == WEFTCTL_LEASE)
		return weftctl_home(task->ino);
	if (task->needs_shards)
		return weftctl_home(task->dir->ino);
	return weftctl_name_holder(admin, task->dir, task->name, strlen(task->name));
}

static void begin_create(struct weftctl_member *member, struct weftctl_task *task)
{
	struct weft_create *create = weftctl_member_begin(member, WEFT_OP_BATCH, WEFT_REC_CREATE,
							  sizeof(*create), task->name);
	struct weft_store *store;

	task->ino = member->next_ino++;
	create->dir = cpu_to_le64(task->dir->ino);
	create->ino = cpu_to_le64(task->ino);
	create->time.seconds = cpu_to_le64(time(NULL));
	create->mode = cpu_to_le32(task->mode);
	create->uid = cpu_to_le32(geteuid());
	create->gid = cpu_to_le32(getegid());
	create->flags = cpu_to_le32(S_ISREG(task->mode) ? WEFT_CREATE_INLINE : 0);
	create->name_size = cpu_to_le16(strlen(task->name));
	if (!task->text)
		return;
	store = weft_write(&member->work.body, WEFT_REC_STORE, sizeof(*store), task->text,
			   strlen(task->text));
	store->ino = create->ino;
	store->size = cpu_to_le32(strlen(task->text));
}

static void begin_look_up(struct weftctl_member *member, const struct weftctl_task *task)
{
	struct weft_lookup *lookup = weftctl_member_begin(member, WEFT_OP_LOOKUP, WEFT_REC_LOOKUP,
							  sizeof(*lookup), task->name);

	lookup->dir = cpu_to_le64(task->dir->ino);
	lookup->flags = cpu_to_le32(task->flags);
}

static void begin_remove(struct weftctl_member *member, const struct weftctl_task *task)
{
	struct weft_link *link = weftctl_member_begin(member, WEFT_OP_BATCH, WEFT_REC_UNLINK,
						      sizeof(*link), task->name);

	link->dir = cpu_to_le64(task->dir->ino);
	link->ino = cpu_to_le64(task->ino);
	link->time.seconds = cpu_to_le64(time(NULL));
	link->flags = cpu_to_le32(task->flags);
}

static void begin_lease(struct weftctl_member *member, const struct weftctl_task *task)
{
	struct weft_want *want =
		weftctl_member_begin(member, WEFT_OP_LEASE, WEFT_REC_WANT, sizeof(*want), NULL);

	want->ino = cpu_to_le64(task->ino);
	want->flags = cpu_to_le32(task->flags);
	want->content = task->content;
}

static void begin_get_striping(struct weftctl_member *member, const struct weftctl_task *task)
{
	struct weft_inode_call *call = weftctl_member_begin(member, WEFT_OP_GET_STRIPING,
							    WEFT_REC_INODE, sizeof(*call), NULL);

	call->ino = cpu_to_le64(task->dir->ino);
}

void weftctl_task_send(struct weftctl_crowd *crowd, size_t who, struct weftctl_task *task)
{
	size_t which = weftctl_which_mdt(crowd->admin, target_of(crowd->admin, task));
	struct weftctl_member *member = weftctl_crowd_member(crowd, who, which);

	if (which == crowd->admin->nr_mdts) {
		weftctl_member_fail(weftctl_crowd_member(crowd, who, 0), -EREMCHG);
		return;
	}
	task->start_ns = task->start_ns ?: weft_clock_ns(CLOCK_MONOTONIC);
	if (task->needs_shards)
		begin_get_striping(member, task);
	else if (task->kind == WEFTCTL_CREATE && member->next_ino == member->end_ino)
		weftctl_member_begin(member, WEFT_OP_GET_INOS, 0, 0, NULL);
	else if (task->kind == WEFTCTL_CREATE)
		begin_create(member, task);
	else if (task->kind == WEFTCTL_LOOK_UP)
		begin_look_up(member, task);
	else if (task->kind == WEFTCTL_REMOVE)
		begin_remove(member, task);
	else if (task->kind == WEFTCTL_LEASE)
		begin_lease(member, task);
	else
		weftctl_member_begin_session(member, task->kind == WEFTCTL_OPEN ?
							     WEFT_SESSION_OPEN :
							     WEFT_SESSION_CLOSE);
	weftctl_member_send(member);
}

/* A mount asks for numbers ahead of time, so this is no part of the task's latency. */
static int take_numbers(struct weftctl_member *member, struct weftctl_task *task)
{
	const struct wnet_request *request = &member->work.request;
	const struct weft_ino_range *range =
		weft_find(request->reply, request->reply_size, WEFT_REC_INO_RANGE, sizeof(*range));

	if (!range)
		return -EPROTO;
	member->next_ino = le64_to_cpu(range->first);
	member->end_ino = member->next_ino + le64_to_cpu(range->count);
	task->start_ns = 0;
	return -EAGAIN;
}

/* Returns 0, -EAGAIN if the task goes on, or an error. */
static int take_result(struct weftctl_member *member, struct weftctl_task *task)
{
	const struct wnet_request *request = &member->work.request;
	const struct weft_result *result =
		weft_find(request->reply, request->reply_size, WEFT_REC_RESULT, sizeof(*result));
	int error = result ? -(int)le32_to_cpu(result->error) : 0;
	uint64_t ino = result ? le64_to_cpu(result->ino) : 0;

	/* The directory has split, or is splitting. */
	if (task->dir && (error == -EREMOTE || error == -EWOULDBLOCK)) {
		task->needs_shards = !task->dir->nr_shards;
		return -EAGAIN;
	}
	if (error)
		return error;
	if (task->number)
		*task->number = S_ISDIR(task->mode) ? ino : task->ino;
	if (task->kind != WEFTCTL_LOOK_UP || weftctl_home(ino) == member->mdt)
		return 0;
	/* The name is far, and only the inode's home has its attributes. */
	task->kind = WEFTCTL_LEASE;
	task->ino = ino;
	task->content = WEFT_READ;
	task->flags = WEFT_WANT_IDENTITY;
	return -EAGAIN;
}

bool weftctl_task_take_answer(struct weftctl_member *member, struct weftctl_task *task)
{
	int status;

	if (task->needs_shards) {
		task->needs_shards = false;
		status = weftctl_shards_learn(task->dir, &member->work.request) ?: -EAGAIN;
	} else if (member->work.request.opcode == WEFT_OP_GET_INOS) {
		status = take_numbers(member, task);
	} else {
		status = take_result(member, task);
	}
	if (status && status != -EAGAIN)
		weftctl_member_fail(member, status);
	return !status;
}
