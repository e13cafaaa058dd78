/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that say where in etcd a map is. */
#ifndef WEFTCTL_ETCD_H
#define WEFTCTL_ETCD_H

#include <getopt.h>

#include "servers/common/label.h"

#define WEFTCTL_ETCD_USAGE                                                                  \
	"  --etcd URL,...      etcd's members: http[s]://[USER:PASSWORD@]HOST[:PORT]\n"     \
	"  --etcd-prefix TEXT  what the keys start with. Default: /weft\n"                  \
	"  --etcd-ca FILE      the authority that signed for them. Default: the system's\n" \
	"  --etcd-cert FILE    this host's certificate, if etcd asks for one\n"             \
	"  --etcd-key FILE     its private key\n"

struct weftctl_etcd_options {
	const char *urls, *prefix, *ca, *cert, *key;
};

/* As weft_next_option() with up to 16 options of the command's @own, beside these. */
int weftctl_etcd_option(struct weftctl_etcd_options *given, int argc, char **argv,
			const struct option *own, const char *usage);
/* Leaves @place empty if none was given. Returns 0, or -EINVAL after logging why. */
int weftctl_etcd_place(const struct weftctl_etcd_options *given, struct weft_etcd_place *place);

#endif
