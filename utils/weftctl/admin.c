// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/admin.h"

#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <weft/wire_lease.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/weftctl/net.h"

#define DEFAULT_TIMEOUT_MS 60000
#define MAP_POLL_MS 1000
#define NR_SHARED_OPTIONS 6
#define MAX_OWN_OPTIONS 8

struct call {
	struct wnet_request request;
	sem_t done;
};

static bool progress_shows;

int weftctl_admin_option(struct weftctl_admin *admin, int argc, char **argv,
			 const struct option *own, const char *usage)
{
	struct option options[NR_SHARED_OPTIONS + MAX_OWN_OPTIONS + 1] = {
		{ "fs", required_argument, NULL, 'f' },
		{ "mgs", required_argument, NULL, 'm' },
		{ "key", required_argument, NULL, 'k' },
		{ "timeout", required_argument, NULL, 't' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
	};

	for (unsigned int i = 0; own && i < MAX_OWN_OPTIONS && own[i].name; i++)
		options[NR_SHARED_OPTIONS + i] = own[i];
	for (;;) {
		int option = weft_next_option(argc, argv, options, usage);

		if (option == 'f')
			admin->name = optarg;
		else if (option == 'm')
			admin->mgs = optarg;
		else if (option == 'k')
			admin->key = optarg;
		else if (option == 'j')
			admin->json = true;
		else if (option != 't')
			return option;
		else if (weftctl_parse_seconds("--timeout", 1, &admin->timeout_ms))
			exit(weft_usage_status);
	}
}

/* A tool keeps nothing that it is granted, and its session ends soon. */
static void ignore(void *context, struct wnet_incoming *incoming)
{
	(void)context;
	wnet_reply(incoming, 0, NULL, 0, 0);
}

static void list_mdts(struct weftctl_admin *admin)
{
	weftctl_append(&admin->mdts, &admin->nr_mdts);
	for (size_t i = 0; i < admin->survey.nr_targets; i++) {
		uint32_t target = admin->survey.targets[i].entry.target;

		if (WEFT_TARGET_KIND(target) == WEFT_MDT && target != WEFTCTL_MDT)
			*weftctl_append(&admin->mdts, &admin->nr_mdts) = WEFT_TARGET_INDEX(target);
	}
}

int weftctl_admin_connect(struct weftctl_admin *admin)
{
	struct wnet_node_config config = { .realm = admin->fs.name,
					   .key = admin->fs.key,
					   .features = WEFT_FEATURES,
					   .request = ignore };
	int error =
		weftctl_survey(&admin->fs, admin->timeout_ms ?: WEFTCTL_SURVEY_MS, &admin->survey);

	error = error ?: wnet_node_create(&config, &admin->node);
	if (error)
		return error;
	admin->timeout_ms = admin->timeout_ms ?: DEFAULT_TIMEOUT_MS;
	admin->peers = weft_alloc(admin->survey.nr_targets * sizeof(struct wnet_peer *));
	admin->body_room = weft_alloc(WNET_MAX_BODY);
	admin->reply = weft_alloc(WNET_MAX_BODY);
	admin->bulk = weft_alloc(WNET_MAX_BULK);
	list_mdts(admin);
	return 0;
}

int weftctl_admin_open(struct weftctl_admin *admin)
{
	int error = weftctl_find_filesystem(admin->name, admin->mgs, admin->key, &admin->fs);
	char addrs[WEFT_ADDRS_TEXT_SIZE];

	if (error)
		return error == -EINVAL ? WEFT_EXIT_USAGE : EXIT_FAILURE;
	error = weftctl_admin_connect(admin);
	if (error)
		return weft_fail(EXIT_FAILURE, "cannot get the map of filesystem %s from %s: %s",
				 admin->fs.name,
				 weft_addrs_format(admin->fs.mgs, admin->fs.nr_mgs, addrs),
				 weft_query_strerror(error));
	return 0;
}

void weftctl_admin_close(struct weftctl_admin *admin)
{
	weftctl_progress_end();
	for (size_t i = 0; admin->peers && i < admin->survey.nr_targets; i++)
		if (admin->peers[i])
			wnet_peer_destroy(admin->peers[i]);
	if (admin->node) {
		wnet_node_stop(admin->node);
		wnet_node_destroy(admin->node);
	}
	free(admin->survey.targets);
	free(admin->peers);
	free(admin->mdts);
	free(admin->body_room);
	free(admin->reply);
	free(admin->bulk);
}

int weftctl_admin_reopen(struct weftctl_admin *admin)
{
	struct weftctl_admin fresh = { .name = admin->name,
				       .mgs = admin->mgs,
				       .key = admin->key,
				       .timeout_ms = admin->timeout_ms,
				       .json = admin->json };

	weftctl_admin_close(admin);
	*admin = fresh;
	return weftctl_admin_open(admin);
}

static bool brings_bulk(enum weft_opcode opcode)
{
	return opcode == WEFT_OP_LIST_CLIENTS || opcode == WEFT_OP_LIST_HOLDERS ||
	       opcode == WEFT_OP_DUMP || opcode == WEFT_OP_LIST_OBJECTS ||
	       opcode == WEFT_OP_GET_SETTINGS || opcode == WEFT_OP_GET_LOAD ||
	       opcode == WEFT_OP_CHANGELOG || opcode == WEFT_OP_GET_MAP;
}

void *weftctl_begin(struct weftctl_admin *admin, uint32_t target, enum weft_opcode opcode,
		    unsigned int type, size_t size, const void *tail, size_t tail_size)
{
	struct weft_caller *caller = (void *)(admin->body_room + 1);

	admin->body = weft_begin_request(admin->body_room, WNET_MAX_BODY);
	caller->session = cpu_to_le64(target == admin->session_mdt ? admin->session : 0);
	caller->seq = cpu_to_le64(opcode == WEFT_OP_BATCH ? ++admin->last_seq : 0);
	admin->request = (struct wnet_request){
		.service = target,
		.opcode = opcode,
		.flags = brings_bulk(opcode) ? WNET_BULK_IN : 0,
		.body = admin->body_room,
		.reply = admin->reply,
		.reply_room = WNET_MAX_BODY,
		.bulk = admin->bulk,
		.bulk_size = brings_bulk(opcode) ? WNET_MAX_BULK : 0,
	};
	return type ? weft_write(&admin->body, type, size, tail, tail_size) : NULL;
}

const char *weftctl_mdt_name(const struct weftctl_admin *admin, uint32_t mdt,
			     char name[WEFT_TARGET_NAME_SIZE])
{
	if (admin->nr_mdts == 1)
		return "the MDT";
	weft_target_name(mdt, name);
	return name;
}

size_t weftctl_which_mdt(const struct weftctl_admin *admin, uint32_t target)
{
	size_t which = 0;

	while (which < admin->nr_mdts && weftctl_mdt(admin, which) != target)
		which++;
	return which;
}

int weftctl_need_mdts(const struct weftctl_admin *admin)
{
	for (size_t i = 0; i < admin->nr_mdts; i++) {
		const struct weftctl_target *mdt =
			weftctl_find_target(admin, weftctl_mdt(admin, i));
		int error = mdt ? mdt->error : -WEFT_ENOTARGET;

		if (error)
			return weft_fail(error, "MDT%u: %s", admin->mdts[i],
					 weftctl_strerror(error));
	}
	return 0;
}

int weftctl_mdt_has_joined(struct weftctl_admin *admin)
{
	struct weft_map map = admin->survey.map;

	do {
		struct weft_map_query *query =
			weftctl_begin(admin, WEFTCTL_MGT, WEFT_OP_GET_MAP, WEFT_REC_MAP_QUERY,
				      sizeof(*query), NULL, 0);
		const struct weft_target_info *info;
		const struct weft_map *answer;
		struct weft_reader targets;
		int error;

		query->since = map.version;
		error = weftctl_try(admin);
		answer = error ? NULL : weftctl_answer(admin, WEFT_REC_MAP, sizeof(*answer));
		if (!answer)
			return error ?: -EPROTO;
		map = *answer;
		targets = weftctl_bulk(admin);
		while ((info = weft_read_type(&targets, WEFT_REC_TARGET, sizeof(*info))))
			if (WEFT_TARGET_KIND(le32_to_cpu(info->target)) == WEFT_MDT &&
			    weftctl_which_mdt(admin, le32_to_cpu(info->target)) == admin->nr_mdts)
				return 1;
	} while (le32_to_cpu(map.flags) & WEFT_MAP_PARTIAL);
	return 0;
}

/* Any MGS can stand in for the one that gave the map. */
static unsigned int list_addrs(const struct weftctl_admin *admin,
			       const struct weft_map_entry *entry,
			       struct wnet_addr addrs[WNET_MAX_ADDRS])
{
	unsigned int count = entry->nr_addrs;

	memcpy(addrs, entry->addrs, sizeof(entry->addrs));
	for (unsigned int i = 0; i < admin->fs.nr_mgs && count < WNET_MAX_ADDRS; i++)
		if (entry->target == WEFTCTL_MGT)
			addrs[count++] = admin->fs.mgs[i];
	return count;
}

/* A reader of the changelog may outlive the adding of replicas. */
static bool may_fail_over(const struct weftctl_admin *admin, size_t at)
{
	unsigned int opcode = admin->request.opcode;

	/* These are about the weftd, whichever target they name. */
	if (opcode == WEFT_OP_GET_SERVER || opcode == WEFT_OP_GET_LOAD)
		return false;
	return admin->survey.targets[at].entry.members.count || opcode == WEFT_OP_CHANGELOG;
}

/* If so, it takes the target's new entry. */
static bool has_failed_over(struct weftctl_admin *admin, size_t at)
{
	struct weft_map_entry *entry = &admin->survey.targets[at].entry;
	const struct weftctl_target *now;
	struct weftctl_survey survey;
	bool has_moved;

	weftctl_survey_map(&admin->fs, MIN(admin->timeout_ms, WEFTCTL_SURVEY_MS), &survey);
	now = weftctl_survey_find(&survey, entry->target);
	has_moved = now && now->entry.members.primary != entry->members.primary;
	if (has_moved)
		*entry = now->entry;
	free(survey.targets);
	return has_moved;
}

static void answered(struct wnet_request *request)
{
	sem_post(&container_of(request, struct call, request)->done);
}

static bool is_answered_by(struct call *call, uint64_t time_ms)
{
	const struct timespec until = { time_ms / 1000, time_ms % 1000 * 1000000 };

	return !sem_clockwait(&call->done, CLOCK_MONOTONIC, &until);
}

/* As wnet_call(), but it looks at the map while it waits. */
static int call_primary(struct weftctl_admin *admin, size_t at)
{
	uint64_t deadline_ms = weft_now_ms() + admin->timeout_ms;
	struct call call = { .request = admin->request };
	int error = 0;

	sem_init(&call.done, 0, 0);
	call.request.done = answered;
	wnet_submit(admin->peers[at], &call.request);
	while (!error && !is_answered_by(&call, MIN(weft_now_ms() + MAP_POLL_MS, deadline_ms))) {
		if (weft_now_ms() >= deadline_ms)
			error = -ETIMEDOUT;
		else if (has_failed_over(admin, at))
			error = -WEFTCTL_EFAILOVER;
	}
	if (!error && call.request.status == -WEFT_ENOTARGET && has_failed_over(admin, at))
		error = -WEFTCTL_EFAILOVER;
	/* That ends the request too. */
	if (error) {
		wnet_peer_destroy(admin->peers[at]);
		admin->peers[at] = NULL;
	}
	sem_destroy(&call.done);
	admin->request.status = error ?: call.request.status;
	admin->request.reply_size = call.request.reply_size;
	admin->request.bulk_received = call.request.bulk_received;
	return admin->request.status;
}

static int send_once(struct weftctl_admin *admin, size_t at)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	struct wnet_peer_config config = {
		.addrs = addrs,
		.nr_addrs = list_addrs(admin, &admin->survey.targets[at].entry, addrs),
		.alternatives = true,
	};
	int error =
		admin->peers[at] ? 0 : wnet_peer_create(admin->node, &config, &admin->peers[at]);

	if (error)
		return error;
	if (may_fail_over(admin, at))
		return call_primary(admin, at);
	return wnet_call(admin->peers[at], &admin->request, admin->timeout_ms);
}

/*
 * An OST that is recovering says ENOTARGET too. A new primary has the same changelog, but none of
 * the snapshots and leases on which other requests build.
 */
static bool may_pass(const struct weftctl_admin *admin, int error)
{
	return error == -WEFT_ENOTARGET ||
	       (error == -WEFTCTL_EFAILOVER && admin->request.opcode == WEFT_OP_CHANGELOG);
}

int weftctl_try(struct weftctl_admin *admin)
{
	const struct weftctl_target *target = weftctl_find_target(admin, admin->request.service);
	uint64_t deadline = weft_now_ms() + admin->timeout_ms;
	int error;

	/* An MGS that hung up may be back, or another may answer. */
	if (!target || (target->error &&
			!(target->error == -WNET_EHUNGUP && target->entry.target == WEFTCTL_MGT)))
		return target ? target->error : -WEFT_ENOTARGET;
	admin->request.body_size = admin->body.used;
	for (;; usleep(250000)) {
		error = send_once(admin, target - admin->survey.targets);
		if (!may_pass(admin, error) || weft_now_ms() >= deadline)
			return error;
	}
}

int weftctl_fail(const struct weftctl_admin *admin, int error)
{
	char name[WEFT_TARGET_NAME_SIZE];

	weftctl_progress_end();
	weft_target_name(admin->request.service, name);
	return weft_fail(error, "%s: %s", name, weftctl_strerror(error));
}

int weftctl_call(struct weftctl_admin *admin)
{
	int error = weftctl_try(admin);

	return error ? weftctl_fail(admin, error) : 0;
}

const char *weftctl_strerror(int error)
{
	if (error == -EOPNOTSUPP)
		return "its weftd is too old for this";
	if (error == -WEFTCTL_EFAILOVER)
		return "it has failed over meanwhile; try again";
	return error == -EPERM ? "this key is restricted, and only a full key administers" :
				 weft_query_strerror(error);
}

static int call_session(struct weftctl_admin *admin, enum weft_session_verb verb)
{
	struct weft_session_call *call =
		weftctl_begin(admin, admin->session_mdt, WEFT_OP_SESSION, WEFT_REC_SESSION,
			      sizeof(*call), "weftctl", strlen("weftctl"));

	call->verb = cpu_to_le32(verb);
	call->flags = cpu_to_le32(WEFT_SESSION_KNOWS_MDTS);
	return weftctl_try(admin);
}

int weftctl_session_open(struct weftctl_admin *admin, uint32_t mdt)
{
	weftctl_session_close(admin);
	admin->session_mdt = mdt;
	weft_random(&admin->session, sizeof(admin->session));
	return call_session(admin, WEFT_SESSION_OPEN);
}

void weftctl_session_close(struct weftctl_admin *admin)
{
	if (admin->session)
		call_session(admin, WEFT_SESSION_CLOSE);
	admin->session = 0;
}

void weftctl_progress(const char *format, ...)
{
	static uint64_t last_ms;
	static int terminal = -1;
	va_list arguments;

	if (terminal < 0) {
		terminal = isatty(STDERR_FILENO);
		last_ms = weft_now_ms();
	}
	if (weft_now_ms() < last_ms + (terminal ? 1000 : 60000))
		return;
	last_ms = weft_now_ms();
	weftctl_progress_end();
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	progress_shows = terminal;
	if (!terminal)
		fputc('\n', stderr);
}

void weftctl_progress_end(void)
{
	if (progress_shows)
		fputs("\r\033[K", stderr);
	progress_shows = false;
}

void *weftctl_grow(void **array, size_t *count, size_t size)
{
	if (!(*count & (*count - 1)))
		*array = weft_realloc(*array, 2 * *count, size);
	return memset((char *)*array + size * (*count)++, 0, size);
}
