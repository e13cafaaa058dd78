// SPDX-License-Identifier: GPL-2.0-or-later
#include <glob.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>

#include "servers/common/address.h"
#include "servers/common/base.h"
#include "servers/common/key.h"
#include "servers/common/label.h"
#include "servers/common/log.h"
#include "utils/weftctl/defaults.h"

static bool take_name(struct weftctl_filesystem *fs, const char *text, size_t length)
{
	if (length > WNET_REALM_MAX)
		return false;
	snprintf(fs->name, sizeof(fs->name), "%.*s", (int)length, text);
	if (weft_fs_name_fault(fs->name))
		*fs->name = 0;
	return *fs->name;
}

static bool take_name_of_key(struct weftctl_filesystem *fs, const char *path)
{
	const char *file = basename(path), *suffix = strrchr(file, '.');

	return suffix && !strcmp(suffix, WEFT_KEY_SUFFIX) && take_name(fs, file, suffix - file);
}

static bool take_name_of_only_key(struct weftctl_filesystem *fs)
{
	glob_t keys = {};
	bool found = !glob(WEFT_KEY_DIRECTORY "/*" WEFT_KEY_SUFFIX, 0, NULL, &keys) &&
		     keys.gl_pathc == 1 && take_name_of_key(fs, keys.gl_pathv[0]);

	globfree(&keys);
	return found;
}

/* Leaves only the addresses in its mnt_fsname. *@source is the rest: NAME[/DIRECTORY]. */
static const struct mntent *next_mount(FILE *mounts, char **source)
{
	const struct mntent *mount;

	while (mounts && (mount = getmntent(mounts))) {
		char *split = strstr(mount->mnt_fsname, ":/");

		if (split && !strcmp(mount->mnt_type, "weft")) {
			*split = 0;
			*source = split + 2;
			return mount;
		}
	}
	return NULL;
}

/*
 * Returns the addresses in a mount of the filesystem, to free, or NULL. If it has no
 * name yet, it takes that of the mounts, provided that they agree.
 */
static char *find_mount(struct weftctl_filesystem *fs)
{
	FILE *mounts = setmntent("/proc/self/mounts", "r");
	bool named = *fs->name, ambiguous = false;
	const struct mntent *mount;
	char *addrs = NULL, *name;

	while ((mount = next_mount(mounts, &name))) {
		*strchrnul(name, '/') = 0;
		if (!*fs->name && !take_name(fs, name, strlen(name)))
			continue;
		if (strcmp(fs->name, name))
			ambiguous = !named;
		else if (!addrs)
			addrs = weft_memdup(mount->mnt_fsname, strlen(mount->mnt_fsname) + 1);
	}
	if (mounts)
		endmntent(mounts);
	if (!ambiguous)
		return addrs;
	*fs->name = 0;
	free(addrs);
	return NULL;
}

char *weftctl_find_writable_mount(const char *name)
{
	FILE *mounts = setmntent("/proc/self/mounts", "r");
	const struct mntent *mount;
	char *path = NULL, *source;

	while (!path && (mount = next_mount(mounts, &source)))
		if (!strcmp(source, name) && hasmntopt(mount, "rw"))
			path = weft_memdup(mount->mnt_dir, strlen(mount->mnt_dir) + 1);
	if (mounts)
		endmntent(mounts);
	return path;
}

int weftctl_name_filesystem(const char *name, const char *mgs, const char *key_path,
			    struct weftctl_filesystem *fs)
{
	char *mounted;
	int count;

	*fs = (struct weftctl_filesystem){};
	if (name && !take_name(fs, name, strlen(name)))
		return weft_fail(-EINVAL, "--fs '%s': %s", name, weft_fs_name_fault(name));
	if (!name && key_path)
		take_name_of_key(fs, key_path);
	mounted = find_mount(fs);
	if (!*fs->name && !take_name_of_only_key(fs))
		return weft_fail(
			-EINVAL,
			"give --fs: neither the mounts nor the keys in %s name just one filesystem",
			WEFT_KEY_DIRECTORY);
	if (!mounted)
		mounted = find_mount(fs);
	count = weft_addrs_resolve("--mgs", mgs ?: mounted ?: "127.0.0.1", fs->mgs, WNET_MAX_ADDRS);
	free(mounted);
	if (count < 0)
		return -EINVAL;
	fs->nr_mgs = count;
	return 0;
}

int weftctl_find_filesystem(const char *name, const char *mgs, const char *key_path,
			    struct weftctl_filesystem *fs)
{
	return weftctl_name_filesystem(name, mgs, key_path, fs) ?:
		       weft_key_load(key_path, fs->name, fs->key);
}
