// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl backup: a snapshot of the MGT and one of the MDT, in one file. */
#include "utils/weftctl/backup.h"

#include <inttypes.h>
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "servers/common/log.h"
#include "utils/common/text.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/paths.h"
#include "utils/weftctl/rows.h"
#include "utils/weftctl/walk.h"

static const char usage[] =
	"Usage: weftctl backup [OPTION]... FILE\n"
	"Saves the MGT and the MDT of a running filesystem: all but the data on the OSTs.\n"
	"FILE is replaced only by a whole backup.\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl backup /var/backups/scratch.weft\n";

struct backup {
	struct weftctl_admin *admin;
	const char *path;
	FILE *file;
	struct sha256_ctx hash;
	uint32_t target;
	uint64_t size;
};

static int put(struct backup *backup, const void *bytes, size_t size)
{
	sha256_update(&backup->hash, size, bytes);
	backup->size += size;
	if (fwrite(bytes, 1, size, backup->file) != size)
		return weft_fail(-EIO, "cannot write %s: %m", backup->path);
	return 0;
}

static int put_chunk(void *context, struct weft_reader entries)
{
	struct backup *backup = context;
	struct weftctl_chunk chunk = { cpu_to_le32(backup->target), cpu_to_le32(entries.left) };

	weftctl_progress("%" PRIu64 " MiB so far", backup->size >> 20);
	return put(backup, &chunk, sizeof(chunk)) ?: put(backup, entries.next, entries.left);
}

static int put_header(struct backup *backup, const struct weftctl_admin *admin)
{
	struct weftctl_backup_header header = { .magic = WEFTCTL_BACKUP_MAGIC,
						.version = cpu_to_le32(WEFTCTL_BACKUP_VERSION),
						.time = cpu_to_le64(time(NULL)) };

	memcpy(header.fs, admin->fs.name, strlen(admin->fs.name));
	memcpy(header.fs_uuid, admin->survey.map.uuid, WEFT_UUID_SIZE);
	for (size_t i = 0; i < admin->survey.nr_targets; i++) {
		const struct weft_map_entry *entry = &admin->survey.targets[i].entry;

		if (entry->target == WEFTCTL_MGT || entry->target == WEFTCTL_MDT)
			memcpy(entry->target == WEFTCTL_MGT ? header.mgt_uuid : header.mdt_uuid,
			       entry->uuid, WEFT_UUID_SIZE);
	}
	return put(backup, &header, sizeof(header));
}

static int fill(void *context, FILE *file)
{
	static const struct weftctl_chunk end;
	uint8_t digest[SHA256_DIGEST_SIZE];
	struct backup *backup = context;
	int error;

	backup->file = file;
	sha256_init(&backup->hash);
	error = put_header(backup, backup->admin);
	for (int kind = WEFT_MGT; !error && kind <= WEFT_MDT; kind++) {
		backup->target = WEFT_TARGET(kind, 0);
		error = weftctl_walk_entries(backup->admin, backup->target, "", 0, put_chunk,
					     backup);
	}
	error = error ?: put(backup, &end, sizeof(end));
	sha256_digest(&backup->hash, sizeof(digest), digest);
	return error ?: put(backup, digest, sizeof(digest));
}

int weftctl_backup(int argc, char **argv)
{
	struct weftctl_admin admin = { 0 };
	struct backup backup = { .admin = &admin };
	struct stat old;
	int status;

	weftctl_admin_option(&admin, argc, argv, NULL, usage);
	if (argc - optind != 1)
		return weft_fail(WEFT_EXIT_USAGE, "backup takes one file (see --help)");
	backup.path = argv[optind];
	if (!lstat(backup.path, &old) && !S_ISREG(old.st_mode))
		return weft_fail(EXIT_FAILURE, "%s is not a regular file", backup.path);
	status = weftctl_admin_open(&admin);
	if (!status && weftctl_replace_file(backup.path, fill, &backup))
		status = EXIT_FAILURE;
	weftctl_admin_close(&admin);
	if (!status && admin.json)
		weftctl_print_json(json_pack("{s:s, s:I}", "filesystem", admin.fs.name, "bytes",
					     (json_int_t)backup.size));
	return status;
}
