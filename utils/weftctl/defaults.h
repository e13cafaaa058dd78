/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which filesystem a command means, where the command line does not say. */
#ifndef WEFTCTL_DEFAULTS_H
#define WEFTCTL_DEFAULTS_H

#include "lnetlike/user/wnet.h"

struct weftctl_filesystem {
	char name[WNET_REALM_MAX + 1];
	struct wnet_addr mgs[WNET_MAX_ADDRS];
	unsigned int nr_mgs;
	uint8_t key[WNET_KEY_SIZE];
};

/*
 * Each of the three may be NULL. The name then comes from the key file's, the Weft
 * mounts or the only key in /etc/weft; the MGS from a mount of that name, or it is this
 * host. Logs the cause of an error: -EINVAL if the command line has to change.
 */
int weftctl_find_filesystem(const char *name, const char *mgs, const char *key_path,
			    struct weftctl_filesystem *fs);
/* The same, but it leaves the key unread. */
int weftctl_name_filesystem(const char *name, const char *mgs, const char *key_path,
			    struct weftctl_filesystem *fs);
/* Where all of that filesystem is mounted to write, to free; or NULL. */
char *weftctl_find_writable_mount(const char *name);

#endif
