/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The checks of weftctl doctor. Each adds at least one finding, if it can be made. */
#ifndef WEFTCTL_DOCTOR_H
#define WEFTCTL_DOCTOR_H

#include <jansson.h>

#include "utils/weftctl/admin.h"

enum weftctl_verdict {
	WEFTCTL_OK,
	WEFTCTL_WARNING,
	WEFTCTL_FAILURE,
};

struct weftctl_doctor {
	struct weftctl_admin admin;
	json_t *findings;
	const char *check; /* that is being made */
	enum weftctl_verdict worst;
};

/* @fix is NULL for WEFTCTL_OK. */
__attribute__((format(printf, 4, 5))) void weftctl_diagnose(struct weftctl_doctor *doctor,
							    enum weftctl_verdict verdict,
							    const char *fix, const char *format,
							    ...);
/* Adds WEFTCTL_OK, unless this check has found something. */
__attribute__((format(printf, 2, 3))) void weftctl_all_well(struct weftctl_doctor *doctor,
							    const char *format, ...);

/* doctor_host.c. The first returns whether the key can be read. */
bool weftctl_examine_key_file(struct weftctl_doctor *doctor);
void weftctl_examine_modules(struct weftctl_doctor *doctor);

/* doctor_cluster.c */
void weftctl_examine_cluster(struct weftctl_doctor *doctor);

#endif
