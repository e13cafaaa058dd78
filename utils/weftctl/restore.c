// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl restore: makes a directory of a backup, as format would. */
#include <nettle/sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/dump/dump.h"
#include "utils/weftctl/admin.h"
#include "utils/weftctl/backup.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/format.h"

static const char usage[] =
	"Usage: weftctl restore [--mgt | --mdt --mgs ADDR [--index N]] FILE DIR\n"
	"Makes an empty or new directory the MGT and the MDT that a backup holds.\n"
	"Then start weftd, and run weftctl check --repair before anything is mounted.\n\n"
	"  --mgt       only the MGT\n"
	"  --mdt       only the MDT\n"
	"  --index N   which, if there are several. Restore each from the same file. Default: 0\n"
	"  --mgs ADDR  the weftd that has the MGT\n"
	"\nExample: weftctl restore /var/backups/scratch.weft /srv/meta\n";

struct restore {
	struct weftctl_source source;
	const char *path;
	FILE *file;
	struct sha256_ctx hash;
	struct weftctl_backup_header header;
	unsigned int index; /* of the MDT that is wanted */
	uint32_t target; /* of the chunk in hand; zero after the last */
	struct weft_reader entries;
	void *chunk;
};

static int fail_as_damaged(const struct restore *restore)
{
	if (ferror(restore->file))
		return weft_fail(-EIO, "cannot read %s: %m", restore->path);
	return weft_fail(-EUCLEAN, "%s is damaged or cut short", restore->path);
}

static int get(struct restore *restore, void *bytes, size_t size)
{
	if (fread(bytes, 1, size, restore->file) != size)
		return fail_as_damaged(restore);
	sha256_update(&restore->hash, size, bytes);
	return 0;
}

static int get_chunk(struct restore *restore)
{
	uint8_t wanted[SHA256_DIGEST_SIZE], found[SHA256_DIGEST_SIZE];
	struct weftctl_chunk chunk;
	int error = get(restore, &chunk, sizeof(chunk));

	if (error || le32_to_cpu(chunk.size) > WNET_MAX_BULK)
		return error ?: fail_as_damaged(restore);
	restore->target = le32_to_cpu(chunk.target);
	restore->entries = weft_reader(restore->chunk, le32_to_cpu(chunk.size));
	weftctl_progress("%ld MiB so far", ftell(restore->file) >> 20);
	if (restore->target)
		return get(restore, restore->chunk, restore->entries.left);
	sha256_digest(&restore->hash, sizeof(wanted), wanted);
	return get(restore, found, sizeof(found))	    ?:
		       memcmp(found, wanted, sizeof(found)) ? fail_as_damaged(restore) :
							      0;
}

/* The digest comes last, so the last target's part ends only when all of the file has been read. */
static int next_pair(struct weft_source *source, struct weft_pair *pair)
{
	struct restore *restore = container_of(source, struct restore, source.base);
	int result = 0;

	while (!result && restore->target) {
		if (restore->target == WEFT_TARGET(restore->source.kind, restore->index))
			result = weft_pair_next(&restore->entries, pair);
		else if (restore->source.kind == WEFT_MGT && restore->source.more_follow)
			break;
		if (result < 0)
			return fail_as_damaged(restore);
		result = result ?: get_chunk(restore);
	}
	return result;
}

static int find_mdt(struct restore *restore, struct weft_label *label)
{
	struct weftctl_backup_mdt mdt;
	bool found = !restore->index;

	for (uint32_t i = 0; i < le32_to_cpu(restore->header.further_mdts); i++) {
		int error = get(restore, &mdt, sizeof(mdt));

		if (error)
			return error;
		if (found || le32_to_cpu(mdt.index) != restore->index)
			continue;
		memcpy(label->uuid, mdt.uuid, WEFT_UUID_SIZE);
		label->index = restore->index;
		found = true;
	}
	return found ? 0 : weft_fail(-ENOENT, "%s has no MDT%u", restore->path, restore->index);
}

static int make_label(struct restore *restore, struct weft_label *label)
{
	struct weftctl_backup_header *header = &restore->header;
	int error;

	if (fread(header, sizeof(header->magic), 1, restore->file) != 1 ||
	    memcmp(header->magic, WEFTCTL_BACKUP_MAGIC, sizeof(header->magic)))
		return weft_fail(-EINVAL, "%s is not a backup of Weft", restore->path);
	sha256_update(&restore->hash, sizeof(header->magic), (void *)header);
	error = get(restore, (char *)header + sizeof(header->magic),
		    sizeof(*header) - sizeof(header->magic));
	if (error)
		return error;
	if (le32_to_cpu(header->version) != WEFTCTL_BACKUP_VERSION &&
	    le32_to_cpu(header->version) != WEFTCTL_BACKUP_VERSION_MDTS)
		return weft_fail(-EINVAL, "%s needs a newer weftctl", restore->path);
	if (weft_label_has(label, WEFT_MGT) && weft_label_has(label, WEFT_MDT) &&
	    memcmp(header->mgt_uuid, header->mdt_uuid, WEFT_UUID_SIZE))
		return weft_fail(-EINVAL,
				 "the MGT and the MDT had a directory each: give --mgt or --mdt");
	memcpy(label->fs, header->fs, sizeof(header->fs));
	memcpy(label->fs_uuid, header->fs_uuid, WEFT_UUID_SIZE);
	memcpy(label->uuid, weft_label_has(label, WEFT_MGT) ? header->mgt_uuid : header->mdt_uuid,
	       WEFT_UUID_SIZE);
	restore->source.base.age_seconds =
		time(NULL) - MIN(le64_to_cpu(header->time), (uint64_t)time(NULL));
	return find_mdt(restore, label) ?: get_chunk(restore);
}

int weftctl_restore(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mgt", no_argument, NULL, WEFT_MGT },	 { "mdt", no_argument, NULL, WEFT_MDT },
		{ "mgs", required_argument, NULL, 'm' }, { "index", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },	 {},
	};
	struct restore restore = { .source.base.next = next_pair };
	struct weft_label label = { 0 };
	const char *mgs = NULL;
	int option, error;

	while ((option = weft_next_option(argc, argv, options, usage))) {
		if (option == 'm')
			mgs = optarg;
		else if (option != 'i')
			label.kinds |= 1U << option;
		else if (weftctl_parse_index(optarg, &restore.index))
			return WEFT_EXIT_USAGE;
	}
	label.kinds = label.kinds ?: 1U << WEFT_MGT | 1U << WEFT_MDT;
	if (argc - optind != 2 || !mgs != weft_label_has(&label, WEFT_MGT))
		return weft_fail(
			WEFT_EXIT_USAGE,
			"restore takes a file and a directory, and --mgs with --mdt alone (see --help)");
	if (restore.index && !mgs)
		return weft_fail(WEFT_EXIT_USAGE, "--index goes with --mdt and --mgs");
	if (mgs && weftctl_check_mgs(mgs))
		return WEFT_EXIT_USAGE;
	snprintf(label.mgs, sizeof(label.mgs), "%s", mgs ?: "");
	restore.path = argv[optind];
	restore.file = fopen(restore.path, "re");
	if (!restore.file)
		return weft_fail(EXIT_FAILURE, "cannot open %s: %m", restore.path);
	restore.chunk = weft_alloc(WNET_MAX_BULK);
	sha256_init(&restore.hash);
	error = make_label(&restore, &label) ?:
			weftctl_make_target(argv[optind + 1], &label, &restore.source);
	weftctl_progress_end();
	if (!error && !restore.index && restore.header.further_mdts &&
	    weft_label_has(&label, WEFT_MDT))
		printf("this is MDT0 of %u; restore each of the others with --mdt --index N\n",
		       le32_to_cpu(restore.header.further_mdts) + 1);
	free(restore.chunk);
	fclose(restore.file);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
