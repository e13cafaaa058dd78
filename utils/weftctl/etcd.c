// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/etcd.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "servers/etcd/members.h"

#define NR_SHARED_OPTIONS 5
#define MAX_OWN_OPTIONS 16
#define DEFAULT_PREFIX "/weft"

enum {
	URLS = 0x100,
	PREFIX,
	CA,
	CERT,
	KEY
};

int weftctl_etcd_option(struct weftctl_etcd_options *given, int argc, char **argv,
			const struct option *own, const char *usage)
{
	struct option options[NR_SHARED_OPTIONS + MAX_OWN_OPTIONS + 1] = {
		{ "etcd", required_argument, NULL, URLS },
		{ "etcd-prefix", required_argument, NULL, PREFIX },
		{ "etcd-ca", required_argument, NULL, CA },
		{ "etcd-cert", required_argument, NULL, CERT },
		{ "etcd-key", required_argument, NULL, KEY },
	};

	for (unsigned int i = 0; i < MAX_OWN_OPTIONS && own[i].name; i++)
		options[NR_SHARED_OPTIONS + i] = own[i];
	for (;;) {
		int option = weft_next_option(argc, argv, options, usage);

		if (option == URLS)
			given->urls = optarg;
		else if (option == PREFIX)
			given->prefix = optarg;
		else if (option == CA)
			given->ca = optarg;
		else if (option == CERT)
			given->cert = optarg;
		else if (option == KEY)
			given->key = optarg;
		else
			return option;
	}
}

static int keep(const char *option, const char *text, char *kept, size_t room)
{
	if (!*text || strlen(text) >= room)
		return weft_fail(-EINVAL, "%s takes 1 to %zu bytes", option, room - 1);
	memcpy(kept, text, strlen(text) + 1);
	return 0;
}

static int keep_prefix(const char *text, struct weft_etcd_place *place)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
	int error = keep("--etcd-prefix", text, place->prefix, sizeof(place->prefix));

	if (!error && text[strspn(text, allowed)])
		return weft_fail(-EINVAL, "--etcd-prefix has only letters, digits, and _ - . /");
	for (size_t size = strlen(place->prefix); size && place->prefix[size - 1] == '/'; size--)
		place->prefix[size - 1] = 0;
	return error;
}

/* Links are not followed, since certificates are often renewed by changing one. */
static int keep_path(const char *option, const char *path, char *kept, size_t room)
{
	char *here, *whole;
	struct stat file;
	int error;

	if (!path)
		return 0;
	if (stat(path, &file) || access(path, R_OK))
		return weft_fail(-EINVAL, "%s: cannot read %s: %m", option, path);
	if (!S_ISREG(file.st_mode))
		return weft_fail(-EINVAL, "%s: %s is not a regular file", option, path);
	if (*path == '/')
		return keep(option, path, kept, room);
	here = getcwd(NULL, 0);
	if (!here)
		return weft_fail(-EINVAL, "%s: cannot find the current directory: %m", option);
	whole = weft_path(here, path);
	error = keep(option, whole, kept, room);
	free(whole);
	free(here);
	return error;
}

int weftctl_etcd_place(const struct weftctl_etcd_options *given, struct weft_etcd_place *place)
{
	struct weft_etcd_members members;
	int error;

	*place = (struct weft_etcd_place){};
	if (!given->urls && (given->prefix || given->ca || given->cert || given->key))
		return weft_fail(-EINVAL, "the options for etcd need --etcd (see --help)");
	if (!given->urls)
		return 0;
	if (!given->cert != !given->key)
		return weft_fail(-EINVAL, "--etcd-cert and --etcd-key go together (see --help)");
	error = keep("--etcd", given->urls, place->urls, sizeof(place->urls));
	error = error ?: keep_prefix(given->prefix ?: DEFAULT_PREFIX, place);
	error = error ?: keep_path("--etcd-ca", given->ca, place->ca, sizeof(place->ca));
	error = error ?: keep_path("--etcd-cert", given->cert, place->cert, sizeof(place->cert));
	error = error ?: keep_path("--etcd-key", given->key, place->key, sizeof(place->key));
	error = error ?: weft_etcd_members_parse(place, &members);
	if (!error)
		weft_etcd_members_free(&members);
	return error;
}
