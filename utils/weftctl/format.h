/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Making a directory a target. Errors are logged. */
#ifndef WEFTCTL_FORMAT_H
#define WEFTCTL_FORMAT_H

#include "servers/common/target.h"

/* A backup, and which of its targets is being read. */
struct weftctl_source {
	struct weft_source base;
	enum weft_target_kind kind;
	bool more_follow;
};

int weftctl_parse_index(const char *text, unsigned int *index);
int weftctl_check_mgs(const char *text);
/* An empty one, unless there is a @source. After a failure the directory is as it was. */
int weftctl_make_target(const char *path, const struct weft_label *label,
			struct weftctl_source *source);

#endif
