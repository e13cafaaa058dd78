// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/findings.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "servers/common/base.h"
#include "servers/common/hash.h"
#include "servers/mdt/store.h"
#include "utils/common/output.h"
#include "utils/common/text.h"

#define MAX_PATH (16 * PATH_MAX)

/* A name of a directory, or of an inode that is sought. */
struct place {
	struct weft_hash_node node;
	uint64_t dir;
	char *name;
};

struct weftctl_finding *weftctl_find(struct weftctl_findings *findings, const char *kind,
				     uint64_t ino, const char *format, ...)
{
	struct weftctl_finding *finding = weftctl_append(&findings->items, &findings->count);
	va_list arguments;

	finding->kind = kind;
	finding->ino = ino;
	va_start(arguments, format);
	if (vasprintf(&finding->detail, format, arguments) < 0)
		weft_must(NULL);
	va_end(arguments);
	return finding;
}

struct weftctl_finding *weftctl_finding_rests_on(struct weftctl_finding *finding,
						 const struct weftctl_admin *admin, uint32_t mdt)
{
	char *detail = finding->detail;

	if (weftctl_find_target(admin, mdt))
		return finding;
	finding->lacks_mdt = true;
	if (asprintf(&finding->detail, "%s, but MDT%u is not in the map: restart its weftd first",
		     detail, WEFT_TARGET_INDEX(mdt)) < 0)
		weft_must(NULL);
	free(detail);
	return finding;
}

static struct place *place_of(struct weft_hash *places, uint64_t ino, bool add)
{
	struct weft_hash_node *node = weft_hash_find(places, ino);

	if (!node && add) {
		node = weft_alloc(sizeof(struct place));
		weft_hash_add(places, node, ino);
	}
	return (struct place *)node;
}

static int take_names(void *places, struct weft_reader entries)
{
	const struct weft_dirent *dirent;
	struct weft_pair pair;
	struct mdt_key key;

	while (weft_pair_next(&entries, &pair) > 0) {
		struct weft_reader names = weft_reader(pair.value, pair.value_size);

		if (!mdt_key_decode(pair.key, pair.key_size, &key) || key.kind != MDT_KEY_NAME)
			return 1;
		while ((dirent = weft_read_type(&names, WEFT_REC_DIRENT, sizeof(*dirent)))) {
			const struct weft_record *record = weft_record_of(dirent);
			struct place *place = place_of(places, le64_to_cpu(dirent->ino),
						       S_ISDIR(le32_to_cpu(dirent->mode)));

			if (!place || place->name)
				continue;
			place->dir = key.major;
			place->name = weft_must(
				strndup(weft_record_tail(record), weft_record_tail_size(record)));
		}
	}
	weftctl_progress("finding paths");
	return 0;
}

static char *path_of(struct weft_hash *places, uint64_t ino)
{
	char path[MAX_PATH], *start = path + sizeof(path) - 1;

	*start = 0;
	while (ino != WEFT_ROOT_INO) {
		const struct place *place = place_of(places, ino, false);
		size_t size = place && place->name ? strlen(place->name) : 0;

		if (!size || size >= (size_t)(start - path))
			return NULL;
		start = (char *)memcpy(start - size, place->name, size) - 1;
		*start = '/';
		ino = place->dir;
	}
	return weft_must(strdup(*start ? start : "/"));
}

static void release(struct weft_hash_node *node)
{
	free(((struct place *)node)->name);
	free(node);
}

int weftctl_findings_locate(struct weftctl_admin *admin, struct weftctl_findings *findings)
{
	static const char first[] = { MDT_KEY_NAME, 0 };
	struct weft_hash places = { 0 };
	int error = 0;

	for (size_t i = 0; i < findings->count; i++)
		place_of(&places, findings->items[i].ino, true);
	for (size_t i = 0; findings->count && !error && i < admin->nr_mdts; i++)
		error = weftctl_walk_entries(admin, weftctl_mdt(admin, i), first, 0, take_names,
					     &places);
	for (size_t i = 0; i < findings->count; i++)
		findings->items[i].path = path_of(&places, findings->items[i].ino);
	weft_hash_clear(&places, release);
	return error;
}

void weftctl_finding_tell(const struct weftctl_finding *finding, json_t *list)
{
	char *detail = weft_escape(finding->detail), *path = weft_escape(finding->path ?: "");

	weftctl_progress_end();
	if (list) {
		json_t *object = finding->path ? weft_json_for_path(finding->path) : json_object();

		json_object_update_new(object,
				       json_pack("{s:s, s:I, s:s, s:b}", "kind", finding->kind,
						 "inode", (json_int_t)finding->ino, "detail",
						 detail, "repaired", finding->repaired));
		json_array_append_new(list, object);
	} else {
		printf("%s: ", finding->kind);
		if (*path)
			printf("%s: ", path);
		else if (finding->ino)
			printf("inode %" PRIu64 ": ", finding->ino);
		printf("%s%s\n", detail, finding->repaired ? " (repaired)" : "");
	}
	free(detail);
	free(path);
}

void weftctl_findings_free(struct weftctl_findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		free(findings->items[i].detail);
		free(findings->items[i].path);
		free(findings->items[i].tail);
	}
	free(findings->items);
	*findings = (struct weftctl_findings){ 0 };
}
