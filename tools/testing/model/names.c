// SPDX-License-Identifier: GPL-2.0-or-later
/* Steps on names and attributes. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "model.h"

/* Times that steps set lie before this one. Later ones come from clocks, and may differ. */
#define SET_TIMES_END 1000000000

void note(struct side *side, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	side->seen_size +=
		vsnprintf(side->seen + side->seen_size, MAX_LENGTH - side->seen_size, format, args);
	va_end(args);
}

void note_status(struct side *side, const struct stat *status)
{
	note(side, "mode %o links %lu owner %u:%u", status->st_mode,
	     (unsigned long)status->st_nlink, status->st_uid, status->st_gid);
	if (!S_ISDIR(status->st_mode))
		note(side, " size %ld", status->st_size);
	if (status->st_mtime < SET_TIMES_END)
		note(side, " mtime %ld.%09ld", status->st_mtime, status->st_mtim.tv_nsec);
}

long close_after(int fd, long result)
{
	int error = errno;

	if (fd >= 0 && close(fd))
		return -1;
	errno = error;
	return result;
}

static long do_close(struct side *side, const struct step *step)
{
	int fd = handle_of(side, step);

	side->handles[step->handle] = -1;
	return close_after(fd, 0);
}

static long do_open(struct side *side, const struct step *step)
{
	int flags = side->is_reference ? step->flags & ~O_DIRECT : step->flags;

	if (do_close(side, step))
		return -1;
	side->handles[step->handle] = openat(root_of(side, step), step->path, flags, 0644);
	return handle_of(side, step) < 0 ? -1 : 0;
}

/* The directory may have been moved or removed through the other mount. */
static long do_create_in(struct side *side, const struct step *step)
{
	int fd = openat(handle_of(side, step), basename(step->path), O_CREAT | O_EXCL, 0600);

	return close_after(fd, fd < 0 ? -1 : 0);
}

static long do_mkdir(struct side *side, const struct step *step)
{
	return mkdirat(root_of(side, step), step->path, 0755);
}

static long do_unlink(struct side *side, const struct step *step)
{
	return unlinkat(root_of(side, step), step->path, step->flags);
}

static long do_rename(struct side *side, const struct step *step)
{
	int root = root_of(side, step);

	return renameat2(root, step->path, root, step->other_path, step->flags);
}

static long do_link(struct side *side, const struct step *step)
{
	int root = root_of(side, step);

	return linkat(root, step->path, root, step->other_path, 0);
}

static long do_link_handle(struct side *side, const struct step *step)
{
	return linkat(handle_of(side, step), "", root_of(side, step), step->path, AT_EMPTY_PATH);
}

static long do_symlink(struct side *side, const struct step *step)
{
	return symlinkat(step->other_path, root_of(side, step), step->path);
}

static long do_stat(struct side *side, const struct step *step)
{
	int root = root_of(side, step);
	char target[PATH_SIZE] = "";
	struct stat status;

	if (fstatat(root, step->path, &status, AT_SYMLINK_NOFOLLOW))
		return -1;
	if (S_ISLNK(status.st_mode) && readlinkat(root, step->path, target, PATH_SIZE - 1) < 0)
		return -1;
	note_status(side, &status);
	note(side, " %s", target);
	return 0;
}

static long do_fstat(struct side *side, const struct step *step)
{
	struct stat status;

	if (fstat(handle_of(side, step), &status))
		return -1;
	note_status(side, &status);
	return 0;
}

static long do_list(struct side *side, const struct step *step)
{
	struct dirent **entries;
	int count, i;

	count = scandirat(root_of(side, step), step->path, &entries, NULL, alphasort);
	for (i = 0; i < count; i++) {
		note(side, "%s:%d ", entries[i]->d_name, entries[i]->d_type);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return count;
}

static long do_chmod(struct side *side, const struct step *step)
{
	return fchmodat(root_of(side, step), step->path, step->value & 07777, 0);
}

static long do_chown(struct side *side, const struct step *step)
{
	return fchownat(root_of(side, step), step->path, step->value % 3, step->value % 5,
			AT_SYMLINK_NOFOLLOW);
}

static long do_set_time(struct side *side, const struct step *step)
{
	struct timespec times[2] = {
		{ .tv_nsec = UTIME_OMIT },
		{ (time_t)(step->value % (2U * SET_TIMES_END)) - SET_TIMES_END,
		  step->value % 1000000000 },
	};

	return utimensat(root_of(side, step), step->path, times, AT_SYMLINK_NOFOLLOW);
}

/* Before Linux 6.6, tmpfs has no attributes in the user namespace. */
static const char *const xattr_names[] = { "trusted.x", "trusted.y" };

static long do_set_xattr(struct side *side, const struct step *step)
{
	return fsetxattr(handle_of(side, step), xattr_names[step->value % 2], step->path,
			 step->value % (strlen(step->path) + 1), step->flags);
}

static long do_remove_xattr(struct side *side, const struct step *step)
{
	return fremovexattr(handle_of(side, step), xattr_names[step->value % 2]);
}

static long do_get_xattrs(struct side *side, const struct step *step)
{
	int fd = openat(root_of(side, step), step->path, O_RDONLY);
	int i;

	if (fd < 0)
		return -1;
	for (i = 0; i < 2; i++) {
		char value[PATH_SIZE] = "";
		ssize_t size = fgetxattr(fd, xattr_names[i], value, sizeof(value) - 1);

		note(side, "%s=%s ", xattr_names[i], size < 0 ? strerrorname_np(errno) : value);
	}
	return close_after(fd, flistxattr(fd, NULL, 0));
}

static const int file_flags[] = {
	O_RDWR | O_CREAT,
	O_RDWR | O_CREAT,
	O_RDWR | O_CREAT,
	O_RDWR | O_CREAT | O_EXCL,
	O_RDWR | O_CREAT | O_TRUNC,
	O_RDWR | O_CREAT | O_APPEND,
	O_RDWR | O_CREAT | O_DIRECT,
	O_RDWR | O_SYNC,
	O_RDONLY,
	O_WRONLY | O_NOFOLLOW,
	-1,
};
static const int directory_flags[] = { O_RDONLY | O_DIRECTORY, O_RDWR | O_TMPFILE, -1 };
static const int rmdir_flags[] = { AT_REMOVEDIR, -1 };
static const int rename_flags[] = { 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE, -1 };
static const int xattr_flags[] = { 0, XATTR_CREATE, XATTR_REPLACE, -1 };

const struct operation name_operations[] = {
	{ "open", do_open, ON_FILE, 14, file_flags },
	{ "open-directory", do_open, ON_DIRECTORY, 2, directory_flags },
	{ "close", do_close, ON_HANDLE, 1, NULL },
	{ "create-in", do_create_in, ON_HANDLE, 2, NULL },
	{ "mkdir", do_mkdir, ON_DIRECTORY, 4, NULL },
	{ "rmdir", do_unlink, ON_DIRECTORY, 2, rmdir_flags },
	{ "unlink", do_unlink, ON_ANY_PATH, 6, NULL },
	{ "rename", do_rename, ON_FILE, 4, rename_flags },
	{ "rename-directory", do_rename, ON_DIRECTORY, 2, rename_flags },
	{ "rename-any", do_rename, ON_ANY_PATH, 1, rename_flags },
	{ "link", do_link, ON_FILE, 3, NULL },
	{ "link-handle", do_link_handle, ON_HANDLE, 2, NULL },
	{ "symlink", do_symlink, ON_FILE, 1, NULL },
	{ "stat", do_stat, ON_ANY_PATH, 10, NULL },
	{ "fstat", do_fstat, ON_HANDLE, 6, NULL },
	{ "list", do_list, ON_DIRECTORY, 4, NULL },
	{ "chmod", do_chmod, ON_ANY_PATH, 2, NULL },
	{ "chown", do_chown, ON_ANY_PATH, 2, NULL },
	{ "set-time", do_set_time, ON_ANY_PATH, 3, NULL },
	{ "set-xattr", do_set_xattr, ON_HANDLE, 2, xattr_flags },
	{ "remove-xattr", do_remove_xattr, ON_HANDLE, 1, NULL },
	{ "get-xattrs", do_get_xattrs, ON_ANY_PATH, 2, NULL },
	{},
};
