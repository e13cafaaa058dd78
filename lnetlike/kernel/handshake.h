/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The client's part of the greetings that settle a version and prove the key. */
#ifndef WNET_HANDSHAKE_H
#define WNET_HANDSHAKE_H

#include "peer.h"

void wnet_handshake_open(struct wnet_rail *rail);
int wnet_handshake_continue(struct wnet_rail *rail, const struct wnet_frame *frame,
			    const void *body);

#endif
