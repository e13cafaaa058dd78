/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What check and scrub have found, and how it is told. */
#ifndef WEFTCTL_FINDINGS_H
#define WEFTCTL_FINDINGS_H

#include <jansson.h>

#include "utils/weftctl/walk.h"

struct weftctl_finding {
	const char *kind;
	char *detail;
	uint64_t ino; /* that it is about, or zero */
	char *path; /* of that, from the filesystem's root, if it has one */
	bool repaired;

	/* For check. */
	int stage;
	bool lacks_mdt; /* then it may be no fault at all, and to repair it is a loss */
	struct weft_repair repair;
	void *tail; /* of the repair */
	size_t tail_size;
	uint32_t mdt; /* that makes it */
	uint32_t ost;
	struct weft_object_id object;
};

struct weftctl_findings {
	struct weftctl_finding *items;
	size_t count;
};

__attribute__((format(printf, 4, 5))) struct weftctl_finding *
weftctl_find(struct weftctl_findings *findings, const char *kind, uint64_t ino, const char *format,
	     ...);
/* Notes it if the map lacks @mdt, which would know better. Returns @finding. */
struct weftctl_finding *weftctl_finding_rests_on(struct weftctl_finding *finding,
						 const struct weftctl_admin *admin, uint32_t mdt);
/* Reads all names of all MDTs, unless there is no finding. */
int weftctl_findings_locate(struct weftctl_admin *admin, struct weftctl_findings *findings);
/* Prints a line, or adds an object to @list if there is one. */
void weftctl_finding_tell(const struct weftctl_finding *finding, json_t *list);
void weftctl_findings_free(struct weftctl_findings *findings);

#endif
