// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#include "actor.h"

#define MAX_ENVIRONMENT SZ_256K /* that is searched */

/* @place counts the bytes of the current entry, or is negative once that is another variable. */
struct search {
	const char *variable;
	int length, place;
	char *job;
};

/* Returns whether the search is over. */
static bool take_byte(struct search *search, char byte)
{
	int in_value = search->place - search->length - 1;

	if (in_value >= 0) {
		search->job[in_value] = byte;
		search->place++;
		return !byte || in_value == WEFT_JOB_MAX - 1;
	}
	if (!byte)
		search->place = 0;
	else if (search->place >= 0)
		search->place =
			byte == (search->variable[search->place] ?: '=') ? search->place + 1 : -1;
	return false;
}

/* The caller may hold any lock, so this fails where it would have to fault. */
static bool read_job(const char *variable, char job[WEFT_JOB_MAX])
{
	struct search search = { .variable = variable, .length = strlen(variable), .job = job };
	unsigned long at = READ_ONCE(current->mm->env_start);
	unsigned long end = min(READ_ONCE(current->mm->env_end), at + MAX_ENVIRONMENT);
	char bytes[128];

	while (at < end) {
		size_t size = min(end - at, sizeof(bytes)), i;

		if (copy_from_user_nofault(bytes, (const void __user *)at, size))
			return false;
		for (i = 0; i < size; i++)
			if (take_byte(&search, bytes[i]))
				return true;
		at += size;
	}
	return true;
}

void weft_actor_of_current(struct weft_jobs *jobs, struct weft_actor *actor)
{
	struct weft_known_job *known = &jobs->known[current->tgid % WEFT_KNOWN_JOBS];
	u64 start_time = current->group_leader->start_time, exec_id = current->self_exec_id;
	bool found;

	*actor = (struct weft_actor){ .uid = from_kuid(&init_user_ns, current_fsuid()) };
	/* The program that is being loaded has no environment yet. */
	if (!current->mm || current->flags & PF_KTHREAD || !READ_ONCE(current->mm->env_end))
		return;
	spin_lock(&known->lock);
	found = known->pid == current->tgid && known->start_time == start_time &&
		known->exec_id == exec_id;
	if (found)
		memcpy(actor->job, known->job, WEFT_JOB_MAX);
	spin_unlock(&known->lock);
	if (found || !read_job(jobs->variable, actor->job))
		return;
	spin_lock(&known->lock);
	known->pid = current->tgid;
	known->start_time = start_time;
	known->exec_id = exec_id;
	memcpy(known->job, actor->job, WEFT_JOB_MAX);
	spin_unlock(&known->lock);
}

void weft_jobs_init(struct weft_jobs *jobs, const char *variable)
{
	unsigned int i;

	jobs->variable = variable;
	for (i = 0; i < WEFT_KNOWN_JOBS; i++)
		spin_lock_init(&jobs->known[i].lock);
}
