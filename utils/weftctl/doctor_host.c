// SPDX-License-Identifier: GPL-2.0-or-later
/* What weftctl doctor checks on this host. */
#include <libkmod.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <weft/version.h>

#include "servers/common/key.h"
#include "utils/common/text.h"
#include "utils/weftctl/doctor.h"

#define MOUNT_HELPER "/sbin/mount.weft"
#define MODULE_DIRECTORY "/sys/module/weft"

bool weftctl_examine_key_file(struct weftctl_doctor *doctor)
{
	struct weftctl_admin *admin = &doctor->admin;
	char usual[WEFT_KEY_PATH_SIZE];
	const char *why, *path = admin->key ?: weft_key_path(admin->fs.name, usual);
	int error = wnet_key_read(path, admin->fs.key, &why);
	struct stat status;

	doctor->check = "key";
	if (error)
		weftctl_diagnose(doctor, WEFTCTL_FAILURE,
				 error == -EACCES ?
					 "run this as root" :
					 "copy the key from a server, or name its file with --key",
				 "cannot read %s: %s", path, why);
	else if (!stat(path, &status) && status.st_mode & (S_IRWXG | S_IRWXO))
		weftctl_diagnose(doctor, WEFTCTL_WARNING,
				 "chmod 600 it; if users have read it, replace it with weftctl key",
				 "%s is open to others than its owner", path);
	return !error;
}

static bool module_is_installed(void)
{
	struct kmod_ctx *context = weft_must(kmod_new(NULL, NULL));
	struct kmod_module *module;
	bool found = false;

	if (!kmod_module_new_from_name(context, "weft", &module)) {
		found = kmod_module_get_path(module);
		kmod_module_unref(module);
	}
	kmod_unref(context);
	return found;
}

static void check_loaded_version(struct weftctl_doctor *doctor)
{
	FILE *file = fopen(MODULE_DIRECTORY "/version", "re");
	char version[32] = "";

	if (file && fgets(version, sizeof(version), file))
		*strchrnul(version, '\n') = 0;
	if (file)
		fclose(file);
	if (*version && strcmp(version, WEFT_VERSION))
		weftctl_diagnose(doctor, WEFTCTL_WARNING,
				 "install one version, unmount, and run modprobe -r weft weftnet",
				 "the loaded module is %s, and weftctl is " WEFT_VERSION, version);
}

void weftctl_examine_modules(struct weftctl_doctor *doctor)
{
	bool loaded = !access(MODULE_DIRECTORY, F_OK), has_helper = !access(MOUNT_HELPER, X_OK);
	bool has_module = loaded || module_is_installed();
	struct utsname host;

	doctor->check = "modules";
	uname(&host);
	if (loaded)
		check_loaded_version(doctor);
	if (has_helper && !has_module)
		weftctl_diagnose(
			doctor, WEFTCTL_WARNING,
			"install weft-dkms and this kernel's headers, then see dkms status",
			"this host cannot mount: Linux %s has no weft module", host.release);
	if (has_module && !has_helper)
		weftctl_diagnose(doctor, WEFTCTL_WARNING, "install weft-client",
				 MOUNT_HELPER " is missing");
	weftctl_all_well(doctor, "%s",
			 loaded	    ? "loaded" :
			 has_module ? "installed for this kernel" :
				      "not installed, which only clients need");
}
