/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Clients that race each other in a small tree, and trust their leases. */
#ifndef TESTING_CLIENTS_H
#define TESTING_CLIENTS_H

#include <stdbool.h>

void clients_begin(void);
/* With @leave, they finish what they are doing and close their sessions. */
void clients_act(bool leave);
bool clients_have_left(void);

#endif
