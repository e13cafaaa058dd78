// SPDX-License-Identifier: GPL-2.0-or-later
#include <fcntl.h>
#include <libkmod.h>
#include <libmount.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/vfs.h>
#include <unistd.h>
#include <weft/ioctl.h>

#include "utils/common/text.h"
#include "utils/mount/kernel.h"

static int load_modules(void)
{
	struct kmod_ctx *context = weft_must(kmod_new(NULL, NULL));
	struct kmod_module *module;
	int error;

	error = kmod_module_new_from_name(context, "weft", &module);
	if (!error) {
		error = kmod_module_probe_insert_module(module, 0, NULL, NULL, NULL, NULL);
		kmod_module_unref(module);
	}
	kmod_unref(context);
	if (error == -ENOENT)
		return weft_complain("the weft module is not installed for the running kernel");
	if (error)
		return weft_complain("cannot load the weft module: %s",
				     error < 0 ? strerror(-error) : "its install command failed");
	return 0;
}

/* Prints what the kernel has logged for this context, and says if an error was among it. */
static bool relay_messages(int context, const char *subject)
{
	bool explained = false;
	char line[1024];
	ssize_t size;

	/* Each read brings one message, after a letter for its level and a space. */
	while ((size = read(context, line, sizeof(line) - 1)) > 2) {
		const char *text = line + 2;

		line[size - (line[size - 1] == '\n')] = '\0';
		if (!strncmp(text, "weft: ", 6))
			text += 6;
		weft_complain("%s: %s", subject, text);
		explained |= line[0] == 'e';
	}
	return explained;
}

static const char *cause_of(int error)
{
	switch (error) {
	case EKEYREJECTED:
		return "the server has another key";
	case ENOKEY:
		return "no key was given";
	case ENOENT:
		return "no such filesystem or subdirectory";
	case ENODEV:
		return "no RDMA device reaches that address";
	case EPROTONOSUPPORT:
		return "the server speaks another version of the protocol";
	case EBUSY:
		return "files are open for writing";
	default:
		return strerror(error);
	}
}

static int configure(int context, const char *subject, unsigned int command, const char *name,
		     const char *value)
{
	int error = fsconfig(context, command, name, value, 0) ? errno : 0;

	if (relay_messages(context, subject) || !error)
		return -error;
	if (name)
		weft_complain("%s: option '%s': %s", subject, name, strerror(error));
	else
		weft_complain("%s: %s", subject, cause_of(error));
	return -error;
}

static int set_option(int context, const char *subject, const char *name, const char *value)
{
	return configure(context, subject, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, name,
			 value);
}

static int set_options(int context, const char *subject, const struct weft_mount *mount)
{
	const struct weft_options *options = &mount->options;
	unsigned long flags = options->flags;
	size_t i;

	if (set_option(context, subject, flags & MS_RDONLY ? "ro" : "rw", NULL) ||
	    set_option(context, subject, flags & MS_SYNCHRONOUS ? "sync" : "async", NULL) ||
	    set_option(context, subject, flags & MS_LAZYTIME ? "lazytime" : "nolazytime", NULL))
		return -1;
	/* A remount cannot change this one. */
	if (flags & MS_DIRSYNC && !(flags & MS_REMOUNT) &&
	    set_option(context, subject, "dirsync", NULL))
		return -1;

	for (i = 0; i < options->nr_own; i++) {
		const struct weft_option *option = &options->own[i];
		int error = set_option(context, subject, option->name, option->value);

		if (error && !(mount->sloppy && error == -EINVAL))
			return -1;
	}
	return 0;
}

static int set_key(int context, const char *subject, const struct weft_mount *mount)
{
	char digits[2 * WNET_KEY_SIZE + 1];
	int error, i;

	if (mount->options.has_key)
		return 0;
	for (i = 0; i < WNET_KEY_SIZE; i++)
		sprintf(digits + 2 * i, "%02x", mount->key[i]);
	error = set_option(context, subject, "key", digits);
	explicit_bzero(digits, sizeof(digits));
	return error;
}

static unsigned int attributes_of(unsigned long flags)
{
	unsigned int attributes = (flags & MS_RDONLY ? MOUNT_ATTR_RDONLY : 0) |
				  (flags & MS_NOSUID ? MOUNT_ATTR_NOSUID : 0) |
				  (flags & MS_NODEV ? MOUNT_ATTR_NODEV : 0) |
				  (flags & MS_NOEXEC ? MOUNT_ATTR_NOEXEC : 0) |
				  (flags & MS_NODIRATIME ? MOUNT_ATTR_NODIRATIME : 0) |
				  (flags & MS_NOSYMFOLLOW ? MOUNT_ATTR_NOSYMFOLLOW : 0);

	if (flags & MS_STRICTATIME)
		return attributes | MOUNT_ATTR_STRICTATIME;
	return attributes | (flags & MS_NOATIME ? MOUNT_ATTR_NOATIME : MOUNT_ATTR_RELATIME);
}

static int attach(int context, const struct weft_mount *mount)
{
	int tree = fsmount(context, FSMOUNT_CLOEXEC, attributes_of(mount->options.flags));
	int error = 0;

	if (tree < 0 || move_mount(tree, "", AT_FDCWD, mount->target,
				   MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_SYMLINKS))
		error = weft_complain("cannot mount on %s: %m", mount->target);
	if (tree >= 0)
		close(tree);
	return error;
}

static int refuse_caller(void)
{
	weft_complain("only root can mount");
	return MNT_EX_USAGE;
}

int weft_kernel_mount(const struct weft_mount *mount)
{
	const char *source = mount->source.numeric;
	int context = fsopen("weft", FSOPEN_CLOEXEC);
	bool failed;

	if (context < 0 && errno == ENODEV) {
		if (load_modules())
			return MNT_EX_FAIL;
		context = fsopen("weft", FSOPEN_CLOEXEC);
	}
	if (context < 0 && errno == EPERM)
		return refuse_caller();
	if (context < 0) {
		weft_complain("the kernel cannot start a mount of type weft: %m");
		return MNT_EX_SYSERR;
	}

	failed = set_option(context, source, "source", source) ||
		 set_options(context, source, mount) || set_key(context, source, mount) ||
		 configure(context, source, FSCONFIG_CMD_CREATE, NULL, NULL) ||
		 attach(context, mount);
	close(context);
	return failed ? MNT_EX_FAIL : MNT_EX_SUCCESS;
}

/* Like mount(2), a remount keeps the rule for access times unless it is given one. */
static int reset_attributes(const struct weft_mount *mount)
{
	unsigned long flags = mount->options.flags;
	struct mount_attr change = {
		.attr_set = attributes_of(flags),
		.attr_clr = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
			    MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOSYMFOLLOW,
	};

	if (flags & (MS_NOATIME | MS_NODIRATIME | MS_RELATIME | MS_STRICTATIME))
		change.attr_clr |= MOUNT_ATTR__ATIME | MOUNT_ATTR_NODIRATIME;
	if (mount_setattr(AT_FDCWD, mount->target, 0, &change, sizeof(change)))
		return weft_complain("%s: %s", mount->target, cause_of(errno));
	return 0;
}

int weft_kernel_remount(const struct weft_mount *mount)
{
	const char *target = mount->target;
	int context = fspick(AT_FDCWD, target, FSPICK_CLOEXEC);
	struct statfs status;
	bool failed;

	if (context < 0 && errno == EPERM)
		return refuse_caller();
	if (context < 0) {
		weft_complain("%s: %s", target,
			      errno == EINVAL ? "not a mount point" : strerror(errno));
		return MNT_EX_FAIL;
	}

	if (!statfs(target, &status) && status.f_type != WEFT_SUPER_MAGIC)
		failed = weft_complain("%s: not a Weft mount", target);
	else
		failed = set_options(context, target, mount) ||
			 (mount->options.key_file && set_key(context, target, mount)) ||
			 configure(context, target, FSCONFIG_CMD_RECONFIGURE, NULL, NULL) ||
			 reset_attributes(mount);
	close(context);
	return failed ? MNT_EX_FAIL : MNT_EX_SUCCESS;
}
