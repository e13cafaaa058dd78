/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries out the repairs that a census has planned, as a client of the MDT. */
#ifndef WEFTCTL_REPAIR_H
#define WEFTCTL_REPAIR_H

#include "utils/weftctl/census.h"

/* Marks those of this stage that it could repair, and logs why it could not do others. */
void weftctl_repair(struct weftctl_admin *admin, struct weftctl_findings *findings,
		    enum weftctl_stage stage, bool accepts_loss);

#endif
