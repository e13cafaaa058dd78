// SPDX-License-Identifier: GPL-2.0-or-later
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#include "lnetlike/user/wnet.h"
#include "utils/common/text.h"
#include "utils/mount/source.h"

int weft_source_parse(struct weft_source *source, const char *text)
{
	const char *name = strstr(text, ":/");
	size_t size;

	if (!name || name == text)
		return weft_complain("%s: a source has the form ADDRESS:/FILESYSTEM", text);
	name += 2;
	size = strcspn(name, "/");
	if (!size)
		return weft_complain("%s: the filesystem's name is missing after ':/'", text);
	if (size > WNET_REALM_MAX)
		return weft_complain("%s: a filesystem's name has at most %d bytes", text,
				     WNET_REALM_MAX);
	memcpy(source->fs_name, name, size);
	source->fs_name[size] = '\0';
	return 0;
}

static bool is_numeric(const char *address)
{
	char *host = weft_must(strndup(address, strcspn(address, ":@")));
	struct in_addr ip;
	bool numeric = host[0] == '[' || inet_pton(AF_INET, host, &ip) == 1;

	free(host);
	return numeric;
}

/* A numeric address stays as it was typed, so that /proc/mounts agrees with fstab. */
static int append_address(FILE *out, const char *address, unsigned int *total)
{
	struct wnet_addr addrs[WNET_MAX_ADDRS];
	char text[WNET_ADDR_TEXT_SIZE];
	const char *why;
	int count, i;

	count = wnet_addr_resolve(address, addrs, WNET_MAX_ADDRS, &why);
	if (count < 0)
		return weft_complain("address '%s': %s", address, why);
	for (i = 0; i < count; i++) {
		if (++*total > WNET_MAX_ADDRS)
			return weft_complain("a source has at most %d addresses", WNET_MAX_ADDRS);
		wnet_addr_format(&addrs[i], text);
		fprintf(out, "%s%s", *total > 1 ? "," : "", is_numeric(address) ? address : text);
	}
	return 0;
}

int weft_source_resolve(struct weft_source *source, const char *text)
{
	const char *path = strstr(text, ":/");
	char *list = weft_must(strndup(text, path - text));
	char *rest = list, *numeric;
	unsigned int total = 0;
	int error = 0;
	size_t size;
	FILE *out;

	out = weft_must(open_memstream(&numeric, &size));
	while (rest && !error)
		error = append_address(out, strsep(&rest, ","), &total);
	fputs(path, out);
	fclose(out);
	weft_must(numeric);

	if (!error && size > WEFT_FSCONFIG_MAX)
		error = weft_complain(
			"with numeric addresses the source has %zu bytes; the kernel takes %d",
			size, WEFT_FSCONFIG_MAX);
	if (!error)
		memcpy(source->numeric, numeric, size + 1);
	free(numeric);
	free(list);
	return error;
}
