// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl backup: a snapshot of the MGT and one of each MDT, in one file. */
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
#include "utils/weftctl/snapshots.h"

static const char usage[] =
	"Usage: weftctl backup [OPTION]... FILE\n"
	"Saves the MGT and the MDTs of a running filesystem: all but the data on the OSTs.\n"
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

static void copy_uuid(const struct weftctl_admin *admin, uint32_t target, __u8 *uuid)
{
	const struct weftctl_target *found = weftctl_find_target(admin, target);

	if (found)
		memcpy(uuid, found->entry.uuid, WEFT_UUID_SIZE);
}

static int put_header(struct backup *backup, const struct weftctl_admin *admin)
{
	struct weftctl_backup_header header = {
		.magic = WEFTCTL_BACKUP_MAGIC,
		.version = cpu_to_le32(admin->nr_mdts > 1 ? WEFTCTL_BACKUP_VERSION_MDTS :
							    WEFTCTL_BACKUP_VERSION),
		.further_mdts = cpu_to_le32(admin->nr_mdts - 1),
		.time = cpu_to_le64(time(NULL)),
	};
	int error;

	memcpy(header.fs, admin->fs.name, strlen(admin->fs.name));
	memcpy(header.fs_uuid, admin->survey.map.uuid, WEFT_UUID_SIZE);
	copy_uuid(admin, WEFTCTL_MGT, header.mgt_uuid);
	copy_uuid(admin, WEFTCTL_MDT, header.mdt_uuid);
	error = put(backup, &header, sizeof(header));
	for (size_t i = 1; !error && i < admin->nr_mdts; i++) {
		struct weftctl_backup_mdt mdt = { .index = cpu_to_le32(admin->mdts[i]) };

		copy_uuid(admin, weftctl_mdt(admin, i), mdt.uuid);
		error = put(backup, &mdt, sizeof(mdt));
	}
	return error;
}

static int put_mdts(struct backup *backup)
{
	struct weftctl_snapshots snapshots;
	int error = weftctl_snapshots_take(&snapshots, backup->admin);

	for (size_t i = 0; !error && i < backup->admin->nr_mdts; i++) {
		backup->target = weftctl_mdt(backup->admin, i);
		error = weftctl_snapshots_walk(&snapshots, i, "", 0, put_chunk, backup);
	}
	weftctl_snapshots_release(&snapshots);
	return error;
}

static int fill(void *context, FILE *file)
{
	static const struct weftctl_chunk end;
	uint8_t digest[SHA256_DIGEST_SIZE];
	struct backup *backup = context;
	int error;

	backup->file = file;
	sha256_init(&backup->hash);
	backup->target = WEFTCTL_MGT;
	error = put_header(backup, backup->admin);
	error = error ?: weftctl_walk_entries(backup->admin, WEFTCTL_MGT, "", 0, put_chunk, backup);
	error = error ?: put_mdts(backup);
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
