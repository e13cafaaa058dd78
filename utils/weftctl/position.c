// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/position.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <uuid/uuid.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/common/text.h"
#include "utils/weftctl/paths.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_TEXT (1 << 20)

struct draft {
	const struct weftctl_position *position;
	char uuid[UUID_STR_LEN];
};

static struct weftctl_cursor *find(const struct weftctl_position *position, unsigned int mdt)
{
	for (size_t i = 0; i < position->count; i++)
		if (position->places[i].mdt == mdt)
			return &position->places[i];
	return NULL;
}

uint64_t weftctl_position_get(const struct weftctl_position *position, unsigned int mdt,
			      uint64_t otherwise)
{
	return find(position, mdt) ? find(position, mdt)->index : otherwise;
}

void weftctl_position_set(struct weftctl_position *position, unsigned int mdt, uint64_t index)
{
	*(find(position, mdt) ?: weftctl_append(&position->places, &position->count)) =
		(struct weftctl_cursor){ mdt, index };
}

bool weftctl_position_parse(struct weftctl_position *position, const char *text)
{
	char *copy = weft_must(strdup(text)), *rest = copy, *place;
	bool is_good = true;

	position->count = 0;
	while (is_good && (place = strsep(&rest, ","))) {
		const char *prefix = strchr(place, ':') ? strsep(&place, ":") : NULL;
		__u64 mdt, index = WEFTCTL_AT_START;

		is_good = weft_parse_number(prefix ?: "0", WEFT_MAX_INDEX, &mdt) &&
			  ((prefix && !strcmp(place, "start")) ||
			   weft_parse_number(place, INT64_MAX, &index)) &&
			  !find(position, mdt);
		if (is_good)
			weftctl_position_set(position, mdt, index);
	}
	free(copy);
	return is_good;
}

/* The indexes, and then the filesystem's UUID, which one that is written by hand may lack. */
static int parse(const struct weftctl_admin *admin, const char *path, char *text, size_t size,
		 struct weftctl_position *position)
{
	bool is_text = strlen(text) == size;
	char *rest = text + (strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3);
	char *number = strtok_r(rest, SPACES, &rest), *owner = strtok_r(NULL, SPACES, &rest);
	uuid_t uuid;

	if (!is_text || !number || !weftctl_position_parse(position, number) ||
	    (owner && (uuid_parse(owner, uuid) || strtok_r(NULL, SPACES, &rest))))
		return weft_fail(EXIT_FAILURE,
				 "%s is no position: that is an event's index, as UTF-8 text",
				 path);
	if (owner && memcmp(uuid, admin->survey.map.uuid, sizeof(uuid)))
		return weft_fail(EXIT_FAILURE, "%s is a position in another filesystem", path);
	return 0;
}

int weftctl_position_load(const struct weftctl_admin *admin, const char *path,
			  struct weftctl_position *position)
{
	FILE *file = fopen(path, "re");
	char *text = weft_alloc(MAX_TEXT + 1);
	size_t size = file ? fread(text, 1, MAX_TEXT, file) : 0;
	int status = 0;

	if (file ? ferror(file) : errno != ENOENT)
		status = weft_fail(EXIT_FAILURE, "cannot read %s: %m", path);
	else if (file)
		status = parse(admin, path, text, size, position);
	if (file)
		fclose(file);
	free(text);
	return status;
}

static int fill(void *context, FILE *file)
{
	const struct draft *draft = context;

	for (size_t i = 0; i < draft->position->count; i++) {
		const struct weftctl_cursor *place = &draft->position->places[i];

		if (i || place->mdt)
			fprintf(file, "%s%u:", i ? "," : "", place->mdt);
		fprintf(file, "%" PRIu64, place->index);
	}
	fprintf(file, " %s\n", draft->uuid);
	return 0;
}

int weftctl_position_save(const struct weftctl_admin *admin, const char *path,
			  const struct weftctl_position *position)
{
	struct draft draft = { .position = position };
	sigset_t all, old;
	int error;

	uuid_unparse_lower(admin->survey.map.uuid, draft.uuid);
	/* A follower is ended by a signal, which must leave no draft behind. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	error = weftctl_replace_file(path, fill, &draft);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error ? EXIT_FAILURE : 0;
}
