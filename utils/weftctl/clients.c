// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl clients, locks and evict. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <weft/wire_admin.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/common/text.h"
#include "utils/weftctl/admin.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/rows.h"

#define SERIAL_DIGITS 4 /* at the end of a session's number; the others name its mount */

static const char clients_usage[] =
	"Usage: weftctl clients [OPTION]...\n"
	"Lists the mounts that the MDTs know, with a line for each session.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl clients --json\n";
static const char locks_usage[] =
	"Usage: weftctl locks [--inode NUMBER] [OPTION]...\n"
	"Lists the locks that the MDTs keep, those who wait for one, and leases under recall.\n\n"
	"  --inode NUMBER  all who hold anything of this inode, as `stat -c %i` gives it\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl locks --inode 4711\n";
static const char evict_usage[] =
	"Usage: weftctl evict [OPTION]... SESSION|HOST|ADDRESS...\n"
	"Ends the sessions of nodes that are dead. What they had not written back is lost.\n"
	"One that is alive may go on using its cache until it next hears from the MDT.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl evict node17\n";

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "-";
}

static json_t *describe_client(const struct weft_client *client)
{
	const struct weft_record *record = weft_record_of(client);
	char *host = weft_must(strndup(weft_record_tail(record), weft_record_tail_size(record)));
	char session[24], addr[WNET_ADDR_TEXT_SIZE], *escaped = weft_escape(host);
	uint32_t flags = le32_to_cpu(client->flags);
	json_t *object;

	snprintf(session, sizeof(session), "%016llx", le64_to_cpu(client->session));
	wnet_addr_format(&client->addr, addr);
	object = json_pack("{s:s, s:s, s:s?, s:s, s:I, s:I, s:I}", "session", session, "host",
			   escaped, "address", client->addr.net ? addr : NULL, "state",
			   flags & WEFT_CLIENT_RECLAIMING ? "awaited" :
			   flags & WEFT_CLIENT_SILENT	  ? "silent" :
							    "active",
			   "idle_seconds", (json_int_t)le64_to_cpu(client->silent_ms) / 1000,
			   "inodes", (json_int_t)le64_to_cpu(client->inodes), "recalls",
			   (json_int_t)le32_to_cpu(client->recalls));
	free(escaped);
	free(host);
	return object;
}

static int ask(struct weftctl_admin *admin, uint32_t mdt, enum weft_opcode opcode, uint64_t session,
	       uint64_t ino)
{
	struct weft_selection *selection =
		weftctl_begin(admin, mdt, opcode, WEFT_REC_SELECTION, sizeof(*selection), NULL, 0);

	*selection = (struct weft_selection){ cpu_to_le64(session), cpu_to_le64(ino) };
	return weftctl_call(admin) ? EXIT_FAILURE : 0;
}

/* These return 0 or an exit status. */
static int fetch_clients_of(struct weftctl_admin *admin, uint32_t mdt, json_t *clients)
{
	uint64_t last = 0, after;
	int status;

	do {
		const struct weft_client *client;
		struct weft_reader reader;

		after = last;
		status = ask(admin, mdt, WEFT_OP_LIST_CLIENTS, after, 0);
		reader = weftctl_bulk(admin);
		while (!status &&
		       (client = weft_read_type(&reader, WEFT_REC_CLIENT, sizeof(*client)))) {
			json_t *row = describe_client(client);

			if (admin->nr_mdts > 1)
				weftctl_set_count(row, "mdt", WEFT_TARGET_INDEX(mdt));
			json_array_append_new(clients, row);
			last = le64_to_cpu(client->session);
		}
	} while (last > after);
	return status;
}

/* An MDT that is down must not hide the others' clients, or keep them from being evicted. */
static int fetch_clients(struct weftctl_admin *admin, json_t *clients)
{
	int status = 0;

	for (size_t i = 0; i < admin->nr_mdts; i++)
		if (fetch_clients_of(admin, weftctl_mdt(admin, i), clients))
			status = EXIT_FAILURE;
	return status;
}

static void print_clients(const struct weftctl_admin *admin, json_t *clients)
{
	const struct weftctl_field fields[] = {
		{ "SESSION", "session", WEFTCTL_TEXT },
		{ "HOST", "host", WEFTCTL_TEXT },
		{ "ADDRESS", "address", WEFTCTL_TEXT },
		{ "STATE", "state", WEFTCTL_TEXT },
		{ "IDLE", "idle_seconds", WEFTCTL_COUNT },
		{ "INODES", "inodes", WEFTCTL_COUNT },
		{ "RECALLS", "recalls", WEFTCTL_COUNT },
		{ admin->nr_mdts > 1 ? "MDT" : NULL, "mdt", WEFTCTL_COUNT },
		{},
	};

	weftctl_print_rows(clients, fields, admin->json);
}

static int finish(struct weftctl_admin *admin, json_t *rows, int status)
{
	json_decref(rows);
	weftctl_admin_close(admin);
	return status;
}

int weftctl_clients(int argc, char **argv)
{
	struct weftctl_admin admin = { 0 };
	json_t *clients;
	int status;

	weftctl_admin_option(&admin, argc, argv, NULL, clients_usage);
	if (weftctl_refuse_words(argc, argv))
		return WEFT_EXIT_USAGE;
	clients = json_array();
	status = weftctl_admin_open(&admin) ?: fetch_clients(&admin, clients);
	if (!status || json_array_size(clients))
		print_clients(&admin, clients);
	return finish(&admin, clients, status);
}

static json_t *add_row(json_t *rows, const json_t *hosts, const struct weft_holder *holder,
		       const char *kind, const char *mode, const char *state)
{
	char session[24];
	json_t *row;

	snprintf(session, sizeof(session), "%016llx", le64_to_cpu(holder->session));
	row = json_pack("{s:I, s:s, s:O?, s:s, s:s?, s:s}", "inode",
			(json_int_t)le64_to_cpu(holder->ino), "session", session, "host",
			json_object_get(hosts, session), "kind", kind, "mode", mode, "state",
			state);
	json_array_append_new(rows, row);
	return row;
}

static void add_holder(json_t *rows, const json_t *hosts, const struct weft_holder *holder,
		       bool all)
{
	static const char *const parts[] = { "identity", "content", "locks" };
	static const char *const modes[] = { "none", "read", "write", "direct" };
	const struct weft_lock *lock = weft_record_tail(weft_record_of(holder));
	size_t count = weft_record_tail_size(weft_record_of(holder)) / sizeof(*lock);

	if (all)
		add_row(rows, hosts, holder, "pin", NULL, "held");
	for (int part = 0; part < WEFT_PARTS; part++) {
		bool recalled = holder->recalled & 1 << part;

		if (recalled || (all && holder->mode[part]))
			add_row(rows, hosts, holder, parts[part], modes[holder->mode[part] % 4],
				recalled ? "recalled" : "held");
	}
	for (; count--; lock++) {
		json_t *row = add_row(rows, hosts, holder,
				      lock->flags & WEFT_LOCK_FLOCK ? "flock" : "posix",
				      lock->type == WEFT_LOCK_SHARED ? "read" : "write", "held");

		json_object_update_new(row, json_pack("{s:I, s:I}", "pid",
						      (json_int_t)le32_to_cpu(lock->pid), "start",
						      (json_int_t)le64_to_cpu(lock->start)));
		if (le64_to_cpu(lock->last) < INT64_MAX)
			json_object_set_new(row, "last", json_integer(le64_to_cpu(lock->last)));
	}
	if (holder->flags & WEFT_HOLDER_WAITING)
		add_row(rows, hosts, holder, "lock", NULL, "waiting");
}

static int fetch_holders(struct weftctl_admin *admin, uint32_t mdt, uint64_t ino, json_t *rows)
{
	json_t *clients = json_array(), *hosts = json_object(), *client;
	int status = fetch_clients_of(admin, mdt, clients) ?:
			     ask(admin, mdt, WEFT_OP_LIST_HOLDERS, 0, ino);
	struct weft_reader reader = weftctl_bulk(admin);
	const struct weft_holder *holder;
	size_t i;

	json_array_foreach(clients, i, client)
		json_object_set(hosts, text_at(client, "session"), json_object_get(client, "host"));
	while (!status && (holder = weft_read_type(&reader, WEFT_REC_HOLDER, sizeof(*holder))))
		add_holder(rows, hosts, holder, ino);
	json_decref(clients);
	json_decref(hosts);
	if (!status && weftctl_answer(admin, WEFT_REC_SELECTION, 0))
		return weft_fail(EXIT_FAILURE, "there are more than one answer holds; try --inode");
	return status;
}

static int print_holders(struct weftctl_admin *admin, uint64_t ino, json_t *rows)
{
	static const struct weftctl_field fields[] = {
		{ "INODE", "inode", WEFTCTL_COUNT }, { "SESSION", "session", WEFTCTL_TEXT },
		{ "HOST", "host", WEFTCTL_TEXT },    { "KIND", "kind", WEFTCTL_TEXT },
		{ "MODE", "mode", WEFTCTL_TEXT },    { "STATE", "state", WEFTCTL_TEXT },
		{ "PID", "pid", WEFTCTL_COUNT },     { "START", "start", WEFTCTL_COUNT },
		{ "LAST", "last", WEFTCTL_COUNT },   {},
	};
	int status = 0;

	for (size_t i = 0; i < admin->nr_mdts; i++)
		if (!ino || admin->nr_mdts == 1 || weftctl_mdt(admin, i) == weftctl_home(ino))
			status |= fetch_holders(admin, weftctl_mdt(admin, i), ino, rows);
	if (!status || json_array_size(rows))
		weftctl_print_rows(rows, fields, admin->json);
	return status;
}

int weftctl_locks(int argc, char **argv)
{
	static const struct option options[] = { { "inode", required_argument, NULL, 'I' }, {} };
	struct weftctl_admin admin = { 0 };
	json_t *rows;
	__u64 ino = 0;

	while (weftctl_admin_option(&admin, argc, argv, options, locks_usage))
		if (!weft_parse_number(optarg, INT64_MAX, &ino) || !ino)
			return weft_fail(WEFT_EXIT_USAGE, "--inode '%s': give an inode's number",
					 optarg);
	if (weftctl_refuse_words(argc, argv))
		return WEFT_EXIT_USAGE;
	rows = json_array();
	return finish(&admin, rows, weftctl_admin_open(&admin) ?: print_holders(&admin, ino, rows));
}

static bool is_called(const json_t *client, const char *word)
{
	const char *addr = text_at(client, "address"), *port = strrchr(addr, ':');
	size_t brackets = *addr == '[' && *word != '[';

	return !strcasecmp(word, text_at(client, "session")) ||
	       !strcasecmp(word, text_at(client, "host")) ||
	       (port && strlen(word) == port - addr - 2 * brackets &&
		!strncasecmp(word, addr + brackets, strlen(word)));
}

/* With several MDTs, a session stands for all those of its mount. */
static bool is_of_mount(const json_t *client, const char *word)
{
	const char *session = text_at(client, "session");

	return json_object_get(client, "mdt") && strlen(word) == strlen(session) &&
	       !strncasecmp(word, session, strlen(word) - SERIAL_DIGITS);
}

static bool is_meant(const json_t *client, char **words)
{
	for (; *words; words++)
		if (is_called(client, *words) || is_of_mount(client, *words))
			return true;
	return false;
}

/* Nobody is evicted unless every word means somebody. */
static int check_words(const json_t *clients, char **words)
{
	json_t *client;
	size_t i;

	for (; *words; words++) {
		bool found = false;

		json_array_foreach(clients, i, client)
			found |= is_called(client, *words);
		if (!found)
			return weft_fail(EXIT_FAILURE,
					 "no client is called '%s'; see weftctl clients", *words);
	}
	return 0;
}

static int evict(struct weftctl_admin *admin, const json_t *clients, char **words)
{
	json_t *evicted = json_array(), *client;
	int status = 0;
	size_t i;

	json_array_foreach(clients, i, client) {
		uint32_t mdt =
			WEFT_TARGET(WEFT_MDT, json_integer_value(json_object_get(client, "mdt")));

		if (status || !is_meant(client, words))
			continue;
		status = ask(admin, mdt, WEFT_OP_EVICT,
			     strtoull(text_at(client, "session"), NULL, 16), 0);
		if (!status)
			json_array_append(evicted, client);
	}
	if (json_array_size(evicted))
		print_clients(admin, evicted);
	json_decref(evicted);
	return status;
}

int weftctl_evict(int argc, char **argv)
{
	struct weftctl_admin admin = { 0 };
	json_t *clients;
	int status;

	weftctl_admin_option(&admin, argc, argv, NULL, evict_usage);
	if (optind == argc)
		return weft_fail(WEFT_EXIT_USAGE, "evict needs a session, a host or an address");
	clients = json_array();
	status = weftctl_admin_open(&admin) ?: fetch_clients(&admin, clients);
	if (!status || json_array_size(clients))
		status |= check_words(clients, argv + optind) ?:
								evict(&admin, clients, argv + optind);
	return finish(&admin, clients, status);
}
