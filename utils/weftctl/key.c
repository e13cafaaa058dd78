// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl key: the keys that a filesystem accepts, and how far each reaches. */
#include <limits.h>
#include <stdlib.h>
#include <weft/wire_mdt.h>

#include "servers/common/base.h"
#include "servers/common/key.h"
#include "servers/common/log.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/lookup.h"
#include "utils/weftctl/servers.h"
#include "utils/weftctl/settings.h"

#define FIRST_NAME "original"

static const char add_usage[] =
	"Usage: weftctl key add [OPTION]... NAME FILE\n"
	"Makes the servers accept the key in FILE, which weftctl keygen has made. Without any\n"
	"of these options it is a full key, which may also administer and serve.\n\n"
	"  --read-only    its mounts can change nothing\n"
	"  --subdir PATH  they reach only this directory, given from the filesystem's root\n"
	"  --root-squash  root on them has the rights of nobody\n\n" WEFTCTL_SETTINGS_USAGE
	"\nExample: weftctl key add --read-only --subdir /datasets guests visitor.key\n";
static const char remove_usage[] =
	"Usage: weftctl key remove [--force] [OPTION]... NAME\n"
	"Makes the servers refuse a key, and cuts off the mounts that still use it.\n\n"
	"  --force  remove a full key though a server is down or behind, and may need it\n\n" WEFTCTL_SETTINGS_USAGE
	"\nExample: weftctl key remove --key /etc/weft/scratch.key " FIRST_NAME "\n";
static const char list_usage[] =
	"Usage: weftctl key list [OPTION]... [FILE]\n"
	"Lists the keys, or the one in FILE. It never prints a key itself.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl key list visitor.key\n";

struct keys {
	struct weftctl_settings settings;
	struct weft_keys *ring;
	struct weft_writer records; /* the ring's */

	const char *name, *file, *subdir;
	struct weft_key given; /* what FILE and the options say */
	bool force;
};

static struct keys *keys_of(struct weftctl_settings *settings)
{
	return container_of(settings, struct keys, settings);
}

static bool is_in_use(const struct keys *keys, const struct weft_key *key)
{
	return !memcmp(key->secret, keys->settings.admin.fs.key, WNET_KEY_SIZE);
}

/* By its name, or by @secret if that is given. */
static const struct weft_key *find(const struct keys *keys, const uint8_t *secret)
{
	struct weft_reader reader = weftctl_reread(&keys->records);
	const struct weft_key *key;

	while ((key = weft_next_key(&reader)))
		if (secret ? !memcmp(key->secret, secret, WNET_KEY_SIZE) :
			     !strncmp(key->name, keys->name, sizeof(key->name)))
			break;
	return key;
}

/*
 * Returns false if the key in use is the only one. The MGS has accepted it, so a ring that it
 * cannot open is one that the MGS was told to forget.
 */
static bool open_ring(struct keys *keys)
{
	const struct weft_writer *settings = &keys->settings.records;

	weft_keys_open(keys->ring, settings->buffer, settings->used, keys->settings.admin.fs.key);
	keys->records = weft_writer(keys->ring->records, sizeof(keys->ring->records));
	keys->records.used = keys->ring->size;
	if (!keys->ring->size)
		weft_random(keys->ring->mac_key, sizeof(keys->ring->mac_key));
	return keys->ring->size;
}

static void add_own_key(struct keys *keys)
{
	struct weft_key *key = weft_write(&keys->records, WEFT_REC_KEY, sizeof(*key), NULL, 0);

	memcpy(key->secret, keys->settings.admin.fs.key, WNET_KEY_SIZE);
	strcpy(key->name, FIRST_NAME);
}

static int seal_ring(struct keys *keys, bool renews)
{
	struct weft_writer *settings = &keys->settings.records;
	struct weft_reader reader = weftctl_reread(&keys->records);
	const struct weft_key *key;
	const void *old;

	/* Whoever had a full key knows the key of capabilities. It changes when nobody needs it. */
	while ((key = weft_next_key(&reader)) && !key->scope.root)
		;
	if (renews && !key)
		weft_random(keys->ring->mac_key, sizeof(keys->ring->mac_key));
	while ((old = weft_find(settings->buffer, settings->used, WEFT_REC_KEY_RING, 0)))
		weftctl_drop_record(settings, old);
	keys->ring->size = keys->records.used;
	return weft_keys_seal(keys->ring, settings) ? 0 : weftctl_settings_are_full();
}

static int check_addition(const struct keys *keys)
{
	const struct weft_key *same = find(keys, keys->given.secret);
	struct weft_reader reader = weftctl_reread(&keys->records);
	unsigned int count = 0;

	if (same)
		return weft_fail(EXIT_FAILURE, "%s is already there, as key %.*s", keys->file,
				 WEFT_KEY_NAME_MAX, same->name);
	if (find(keys, NULL))
		return weft_fail(EXIT_FAILURE, "there already is a key %s", keys->name);
	while (weft_next_key(&reader))
		count++;
	if (count >= WEFT_MAX_KEYS)
		return weft_fail(EXIT_FAILURE, "a filesystem has at most %d keys", WEFT_MAX_KEYS);
	return 0;
}

static int edit_add(struct weftctl_settings *settings)
{
	struct keys *keys = keys_of(settings);
	bool restricted = keys->subdir || keys->given.scope.flags;
	uint64_t root = restricted ? WEFT_ROOT_INO : 0;
	struct weft_key *key;
	int status;

	/* The first addition may be that of the key in use, under a name of its own. */
	if (!open_ring(keys) && (restricted || !is_in_use(keys, &keys->given)))
		add_own_key(keys);
	status = check_addition(keys);
	if (!status && keys->subdir)
		status = weftctl_lookup_directory(&settings->admin, keys->subdir, &root);
	if (status)
		return status;
	key = weft_write(&keys->records, WEFT_REC_KEY, sizeof(*key), keys->subdir,
			 strlen(keys->subdir ?: ""));
	if (!key)
		return weftctl_settings_are_full();
	*key = keys->given;
	key->scope.root = cpu_to_le64(root);
	memcpy(key->name, keys->name, strlen(keys->name));
	return seal_ring(keys, false);
}

/* One that has not learnt the other full keys would be shut out. */
static int check_servers(struct weftctl_settings *settings)
{
	uint64_t version = weft_settings_version(settings->records.buffer);
	struct weftctl_servers servers;
	int status = 0;

	weftctl_servers_find(&settings->admin, &servers);
	for (size_t i = 0; i < servers.count; i++) {
		const struct weftctl_server *server = &servers.items[i];

		if (server->error || le64_to_cpu(server->info.settings) < version)
			status = weft_fail(EXIT_FAILURE, "%s may still need this key: %s",
					   server->name,
					   server->error ? weftctl_strerror(server->error) :
							   "it lacks the latest settings");
	}
	free(servers.items);
	return status ? weft_fail(status, "nothing was removed; --force goes ahead") : 0;
}

static int edit_remove(struct weftctl_settings *settings)
{
	struct keys *keys = keys_of(settings);
	const struct weft_key *key;
	bool was_full;

	if (!open_ring(keys))
		add_own_key(keys);
	key = find(keys, NULL);
	if (!key)
		return weft_fail(EXIT_FAILURE, "there is no key '%s'; see weftctl key list",
				 keys->name);
	/* So a full key is always left, and somebody has it. */
	if (is_in_use(keys, key))
		return weft_fail(
			EXIT_FAILURE,
			"this command itself uses key %s; give another full key with --key",
			keys->name);
	if (!key->scope.root && !keys->force && check_servers(settings))
		return EXIT_FAILURE;
	was_full = !key->scope.root;
	weftctl_drop_record(&keys->records, key);
	return seal_ring(keys, was_full);
}

static json_t *describe(const struct keys *keys, const struct weft_key *key)
{
	const struct weft_record *record = weft_record_of(key);
	uint32_t flags = le32_to_cpu(key->scope.flags);
	json_t *row = json_object();

	weftctl_set_name(row, "name", key->name, sizeof(key->name));
	json_object_update_new(row, json_pack("{s:b, s:b, s:b, s:b}", "full", !key->scope.root,
					      "read_only", !!(flags & WEFT_SCOPE_READ_ONLY),
					      "root_squash", !!(flags & WEFT_SCOPE_ROOT_SQUASH),
					      "this", is_in_use(keys, key)));
	weftctl_set_name(row, "subdir", weft_record_tail(record), weft_record_tail_size(record));
	if (weft_record_tail_size(record))
		weftctl_set_count(row, "inode", le64_to_cpu(key->scope.root));
	return row;
}

static int list(struct weftctl_settings *settings, json_t *rows)
{
	struct keys *keys = keys_of(settings);
	bool one = keys->file && !settings->edit;
	struct weft_reader reader;
	const struct weft_key *key;

	if (!open_ring(keys))
		add_own_key(keys);
	reader = weftctl_reread(&keys->records);
	while ((key = weft_next_key(&reader)))
		if (!one || !memcmp(key->secret, keys->given.secret, WNET_KEY_SIZE))
			json_array_append_new(rows, describe(keys, key));
	if (one && !json_array_size(rows))
		return weft_fail(EXIT_FAILURE, "%s is no key of %s", keys->file,
				 settings->admin.fs.name);
	return 0;
}

static int run(struct keys *keys, int (*edit)(struct weftctl_settings *settings))
{
	static const struct weftctl_field fields[] = {
		{ "NAME", "name", WEFTCTL_NAME },
		{ "THIS", "this", WEFTCTL_TEXT },
		{ "FULL", "full", WEFTCTL_TEXT },
		{ "READ-ONLY", "read_only", WEFTCTL_TEXT },
		{ "ROOT-SQUASH", "root_squash", WEFTCTL_TEXT },
		{ "SUBDIR", "subdir", WEFTCTL_NAME },
		{},
	};
	int status;

	if (keys->file && weft_key_load(keys->file, "", keys->given.secret))
		return EXIT_FAILURE;
	keys->settings.edit = edit;
	keys->settings.list = list;
	keys->settings.fields = fields;
	keys->ring = weft_alloc(sizeof(*keys->ring));
	status = weftctl_settings_run(&keys->settings);
	keys->ring->size = keys->records.used;
	weft_keys_free(keys->ring);
	return status;
}

static int run_add(int argc, char **argv)
{
	static const struct option options[] = {
		{ "read-only", no_argument, NULL, 'R' },
		{ "root-squash", no_argument, NULL, 'Q' },
		{ "subdir", required_argument, NULL, 'S' },
		{},
	};
	struct keys keys = { 0 };
	int option;

	while ((option =
			weftctl_admin_option(&keys.settings.admin, argc, argv, options, add_usage)))
		if (option == 'S')
			keys.subdir = optarg;
		else
			keys.given.scope.flags |= cpu_to_le32(
				option == 'R' ? WEFT_SCOPE_READ_ONLY : WEFT_SCOPE_ROOT_SQUASH);
	if (argc - optind != 2)
		return weft_fail(WEFT_EXIT_USAGE, "key add takes a name and a file (see --help)");
	/* An empty one is likely a variable that is not set, and would confine nothing. */
	if (keys.subdir && (!*keys.subdir || strlen(keys.subdir) >= PATH_MAX))
		return weft_fail(WEFT_EXIT_USAGE, "--subdir needs a path of 1 to %d bytes",
				 PATH_MAX - 1);
	keys.name = argv[optind];
	keys.file = argv[optind + 1];
	return weftctl_check_name("key", keys.name, WEFT_KEY_NAME_MAX) ?: run(&keys, edit_add);
}

static int run_remove(int argc, char **argv)
{
	static const struct option options[] = { { "force", no_argument, NULL, 'F' }, {} };
	struct keys keys = { 0 };

	while (weftctl_admin_option(&keys.settings.admin, argc, argv, options, remove_usage))
		keys.force = true;
	if (argc - optind != 1)
		return weft_fail(WEFT_EXIT_USAGE, "key remove takes one name (see --help)");
	keys.name = argv[optind];
	return run(&keys, edit_remove);
}

static int run_list(int argc, char **argv)
{
	struct keys keys = { 0 };

	weftctl_admin_option(&keys.settings.admin, argc, argv, NULL, list_usage);
	if (argc - optind > 1)
		return weft_fail(WEFT_EXIT_USAGE, "key list takes one file at most (see --help)");
	keys.file = argv[optind];
	return run(&keys, NULL);
}

int weftctl_key(int argc, char **argv)
{
	static const struct weftctl_command commands[] = {
		{ "add", run_add, "accept another key, full or restricted" },
		{ "remove", run_remove, "refuse one from now on" },
		{ "list", run_list, "list them" },
		{},
	};
	static const char examples[] =
		"  weftctl keygen new.key\n"
		"  weftctl key add --subdir /lab --root-squash lab new.key\n";

	return weftctl_dispatch(&(struct weftctl_menu){ "key ", commands, examples }, argc, argv);
}
