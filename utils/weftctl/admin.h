/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the commands share that work on a running filesystem. Errors are logged where they arise. */
#ifndef WEFTCTL_ADMIN_H
#define WEFTCTL_ADMIN_H

#include <weft/wire_mdt.h>

#include "servers/common/options.h"
#include "servers/common/target.h"
#include "utils/weftctl/survey.h"

#define WEFTCTL_MGT WEFT_TARGET(WEFT_MGT, 0)
#define WEFTCTL_MDT WEFT_TARGET(WEFT_MDT, 0)
#define WEFTCTL_SURVEY_MS 5000
#define WEFTCTL_EFAILOVER ENETRESET /* the next request goes to the target's new primary */

/* This ends a command's usage. */
#define WEFTCTL_ADMIN_USAGE \
	"\nIt takes --fs, --mgs, --key, --timeout (60) and --json as status does.\n"

struct weftctl_admin {
	const char *name, *mgs, *key;
	uint32_t timeout_ms;
	bool json;

	struct weftctl_filesystem fs;
	struct weftctl_survey survey;
	struct wnet_node *node;
	struct wnet_peer **peers; /* for each of the survey's targets, once it is used */
	uint16_t *mdts; /* their indexes, rising. The first is 0, even before it has registered */
	size_t nr_mdts;

	/* The one request that is being made. */
	struct wnet_request request;
	struct weft_writer body;
	__u64 *body_room, *reply, *bulk;
	uint64_t session, last_seq;
	uint32_t session_mdt;
};

/* As weft_next_option(), but it keeps the shared ones. @own, or NULL, use capital letters. */
int weftctl_admin_option(struct weftctl_admin *admin, int argc, char **argv,
			 const struct option *own, const char *usage);
/* Returns 0 or an exit status. */
int weftctl_admin_open(struct weftctl_admin *admin);
/* Its second half, once admin->fs is known. Returns an error, and logs nothing. */
int weftctl_admin_connect(struct weftctl_admin *admin);
void weftctl_admin_close(struct weftctl_admin *admin);
/* With a new survey. Returns 0 or an exit status. */
int weftctl_admin_reopen(struct weftctl_admin *admin);

static inline const struct weftctl_target *weftctl_find_target(const struct weftctl_admin *admin,
							       uint32_t target)
{
	return weftctl_survey_find(&admin->survey, target);
}

static inline uint32_t weftctl_mdt(const struct weftctl_admin *admin, size_t which)
{
	return WEFT_TARGET(WEFT_MDT, admin->mdts[which]);
}

static inline uint32_t weftctl_home(uint64_t ino)
{
	return WEFT_TARGET(WEFT_MDT, WEFT_INO_MDT(ino));
}

/* For a sentence: "the MDT" if it is the only one, and else @name. */
const char *weftctl_mdt_name(const struct weftctl_admin *admin, uint32_t mdt,
			     char name[WEFT_TARGET_NAME_SIZE]);
/* Its place in admin->mdts, or admin->nr_mdts. */
size_t weftctl_which_mdt(const struct weftctl_admin *admin, uint32_t target);
/* Fails unless each of them answered the survey. */
int weftctl_need_mdts(const struct weftctl_admin *admin);
/* Since the survey. Returns 1, 0 or an error, and logs nothing. */
int weftctl_mdt_has_joined(struct weftctl_admin *admin);

/* Starts a request, and returns the zeroed fixed part of its first record after CALLER. */
void *weftctl_begin(struct weftctl_admin *admin, uint32_t target, enum weft_opcode opcode,
		    unsigned int type, size_t size, const void *tail, size_t tail_size);
/* Returns its status. The second logs an error. */
int weftctl_try(struct weftctl_admin *admin);
int weftctl_call(struct weftctl_admin *admin);
/* Logs that the request's target gave @error, and returns that. */
int weftctl_fail(const struct weftctl_admin *admin, int error);
const char *weftctl_strerror(int error);

/*
 * Ends the last one. Recalls go unanswered, so a session must be short: its end gives everything
 * back.
 */
int weftctl_session_open(struct weftctl_admin *admin, uint32_t mdt);
void weftctl_session_close(struct weftctl_admin *admin);

static inline const void *weftctl_answer(const struct weftctl_admin *admin, unsigned int type,
					 size_t size)
{
	return weft_find(admin->reply, admin->request.reply_size, type, size);
}

static inline struct weft_reader weftctl_bulk(const struct weftctl_admin *admin)
{
	return weft_reader(admin->bulk, admin->request.bulk_received);
}

/* On standard error: each second on a terminal, and each minute elsewhere. */
__attribute__((format(printf, 1, 2))) void weftctl_progress(const char *format, ...);
void weftctl_progress_end(void);

/* Adds a zeroed element to an array that has *@count, and returns its address. */
#define weftctl_append(array, count) \
	((typeof(*(array)))weftctl_grow((void **)(array), count, sizeof(**(array))))
void *weftctl_grow(void **array, size_t *count, size_t size);

#endif
