// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/position.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <uuid/uuid.h>

#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/paths.h"

#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct position {
	uint64_t index;
	char uuid[UUID_STR_LEN];
};

/* The index, and then the filesystem's UUID, which one that is written by hand may lack. */
static int parse(const struct weftctl_admin *admin, const char *path, char *text, size_t size,
		 uint64_t *index)
{
	bool is_text = strlen(text) == size;
	char *rest = text + (strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3);
	char *number = strtok_r(rest, SPACES, &rest), *owner = strtok_r(NULL, SPACES, &rest);
	__u64 value;
	uuid_t uuid;

	if (!is_text || !number || !weft_parse_number(number, INT64_MAX, &value) ||
	    (owner && (uuid_parse(owner, uuid) || strtok_r(NULL, SPACES, &rest))))
		return weft_fail(EXIT_FAILURE,
				 "%s is no position: that is an event's index, as UTF-8 text",
				 path);
	if (owner && memcmp(uuid, admin->survey.map.uuid, sizeof(uuid)))
		return weft_fail(EXIT_FAILURE, "%s is a position in another filesystem", path);
	*index = value;
	return 0;
}

int weftctl_position_load(const struct weftctl_admin *admin, const char *path, uint64_t *index)
{
	FILE *file = fopen(path, "re");
	char text[256] = "";
	size_t size = file ? fread(text, 1, sizeof(text) - 1, file) : 0;
	int status = 0;

	if (file ? ferror(file) : errno != ENOENT)
		status = weft_fail(EXIT_FAILURE, "cannot read %s: %m", path);
	else if (file)
		status = parse(admin, path, text, size, index);
	if (file)
		fclose(file);
	return status;
}

static int fill(void *context, FILE *file)
{
	const struct position *position = context;

	fprintf(file, "%" PRIu64 " %s\n", position->index, position->uuid);
	return 0;
}

int weftctl_position_save(const struct weftctl_admin *admin, const char *path, uint64_t index)
{
	struct position position = { .index = index };
	sigset_t all, old;
	int error;

	uuid_unparse_lower(admin->survey.map.uuid, position.uuid);
	/* A follower is ended by a signal, which must leave no draft behind. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &old);
	error = weftctl_replace_file(path, fill, &position);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error ? EXIT_FAILURE : 0;
}
