/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the bytes that a driver receives to replies and notices. All is the rail's work's. */
#ifndef WNET_INPUT_H
#define WNET_INPUT_H

#include "peer.h"

void wnet_input_reset(struct wnet_rail *rail);
/* The driver has put @size bytes into input.to. An error ends the connection. */
int wnet_input_received(struct wnet_rail *rail, size_t size);
/* The same for any number of bytes that lie elsewhere. */
int wnet_input_feed(struct wnet_rail *rail, const void *data, size_t size);
/* The error to give when the server has closed the connection. */
int wnet_input_ended(struct wnet_rail *rail, int error);

#endif
