// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/locator.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "utils/common/text.h"

int weftctl_locator_open(struct weftctl_locator *locator, const struct weftctl_admin *admin)
{
	return locator->path ? weftctl_mount_open(&locator->mount, locator->path, admin) : 0;
}

void weftctl_locator_close(struct weftctl_locator *locator)
{
	weftctl_mount_close(&locator->mount);
	weftctl_findings_free(&locator->sought);
}

static int by_inode(const void *a, const void *b)
{
	const struct weftctl_finding *first = a, *second = b;

	return (first->ino > second->ino) - (first->ino < second->ino);
}

static void seek(struct weftctl_findings *sought, __le64 ino)
{
	if (ino)
		weftctl_append(&sought->items, &sought->count)->ino = le64_to_cpu(ino);
}

int weftctl_locator_prepare(struct weftctl_locator *locator, struct weftctl_admin *admin,
			    struct weft_reader events)
{
	struct weftctl_findings *sought = &locator->sought;
	const struct weft_event *event;
	int error;

	weftctl_findings_free(sought);
	while (locator->scans &&
	       (event = weft_read_type(&events, WEFT_REC_EVENT, sizeof(*event)))) {
		seek(sought, event->sizes[WEFT_EVENT_NAME] ? event->dir : event->ino);
		seek(sought, event->old_dir);
	}
	if (!sought->count)
		return 0;
	qsort(sought->items, sought->count, sizeof(*sought->items), by_inode);
	error = weftctl_findings_locate(admin, sought);
	weftctl_progress_end();
	return error ? EXIT_FAILURE : 0;
}

static char *path_by_scan(const struct weftctl_findings *sought, uint64_t ino)
{
	const struct weftctl_finding key = { .ino = ino }, *found = NULL;

	if (sought->count)
		found = bsearch(&key, sought->items, sought->count, sizeof(key), by_inode);
	return found && found->path ? weft_must(strdup(found->path)) : NULL;
}

/* For a file that it has not seen by name, the kernel makes up a path. */
static char *path_by_mount(struct weftctl_locator *locator, uint64_t ino)
{
	char link[32], path[PATH_MAX] = "";
	int fd = weftctl_open_inode(&locator->mount, ino, O_PATH);
	struct stat status;
	bool found;

	if (fd < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	found = readlink(link, path, sizeof(path) - 1) > 0 && !lstat(path, &status) &&
		status.st_dev == locator->mount.device && status.st_ino == ino;
	close(fd);
	return found ? weft_must(strdup(path)) : NULL;
}

char *weftctl_locate(struct weftctl_locator *locator, uint64_t ino, const char *name)
{
	char *path, *base = locator->path ? path_by_mount(locator, ino) :
					    path_by_scan(&locator->sought, ino);
	struct stat status;

	if (!base || !*name)
		return base;
	path = weft_path(strcmp(base, "/") ? base : "", name);
	free(base);
	/* So that the kernel knows this name when later events have only the inode. */
	if (locator->path)
		lstat(path, &status);
	return path;
}
