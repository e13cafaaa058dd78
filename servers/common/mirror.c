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
	sem_post(&container_of(update, struct weft_question, update)->answered);
}

void weft_question_send(struct weft_mirror *mirror, struct weft_question *question)
{
	sem_init(&question->answered, 0, 0);
	question->update.done = answered;
	weft_mirror_begin(mirror, &question->update);
	weft_mirror_send(&question->update);
}

int weft_question_wait(struct weft_question *question)
{
	while (sem_wait(&question->answered))
		;
	sem_destroy(&question->answered);
	return question->update.status;
}

int weft_catch_up_note(struct weft_catch_up *catch_up, const struct weft_bookmark *place)
{
	struct weft_question note = { .update = { .opcode = WEFT_OP_SET_BOOKMARK,
						  .link = catch_up->link } };

	memcpy(weft_update_add(&note.update, WEFT_REC_BOOKMARK, sizeof(*place)), place,
	       sizeof(*place));
	return weft_question_ask(catch_up->mirror, &note);
}
