// SPDX-License-Identifier: GPL-2.0-or-later
#include "servers/common/mirror.h"

#include "servers/common/base.h"

void *weft_update_add(struct weft_update *update, unsigned int type, size_t size)
{
	struct weft_writer writer = { (char *)update->records, update->size, WEFT_UPDATE_MAX };
	void *fixed = weft_write(&writer, type, size, NULL, 0);

	update->size = writer.used;
	return fixed;
}

static void answered(struct weft_update *update)
{
	sem_post(&container_of(update, struct weft_errand, update)->answered);
}

void weft_errand_send(struct weft_mirror *mirror, struct weft_errand *errand)
{
	sem_init(&errand->answered, 0, 0);
	errand->update.done = answered;
	weft_mirror_begin(mirror, &errand->update);
	weft_mirror_send(&errand->update);
}

int weft_errand_wait(struct weft_errand *errand)
{
	while (sem_wait(&errand->answered))
		;
	sem_destroy(&errand->answered);
	return errand->update.status;
}

ssize_t weft_catch_up_list_marks(struct weft_catch_up *catch_up, struct weft_bookmark *place,
				 void *list, size_t room)
{
	struct weft_errand errand = { .update = { .opcode = WEFT_OP_LIST_MARKS,
						  .flags = WNET_BULK_IN,
						  .link = catch_up->link,
						  .bulk = list,
						  .bulk_size = room } };
	const struct weft_bookmark *next;
	int error;

	memcpy(weft_update_add(&errand.update, WEFT_REC_BOOKMARK, sizeof(*place)), place,
	       sizeof(*place));
	error = weft_errand_run(catch_up->mirror, &errand);
	if (error || !errand.update.bulk_size)
		return error;
	next = weft_update_answer(&errand.update, WEFT_REC_BOOKMARK, sizeof(*next));
	if (!next)
		return -EPROTO;
	*place = *next;
	return errand.update.bulk_size;
}

int weft_catch_up_add_marks(struct weft_catch_up *catch_up, void *list, size_t size)
{
	struct weft_errand errand = { .update = { .opcode = WEFT_OP_ADD_MARKS,
						  .flags = WNET_BULK_OUT,
						  .link = catch_up->link,
						  .bulk = list,
						  .bulk_size = size } };

	return weft_errand_run(catch_up->mirror, &errand);
}

int weft_catch_up_note(struct weft_catch_up *catch_up, const struct weft_bookmark *place)
{
	struct weft_errand note = { .update = { .opcode = WEFT_OP_SET_BOOKMARK,
						.link = catch_up->link } };

	memcpy(weft_update_add(&note.update, WEFT_REC_BOOKMARK, sizeof(*place)), place,
	       sizeof(*place));
	return weft_errand_run(catch_up->mirror, &note);
}
