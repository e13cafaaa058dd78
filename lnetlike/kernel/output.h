/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From ready requests to the bytes that a driver sends. */
#ifndef WNET_OUTPUT_H
#define WNET_OUTPUT_H

#include "peer.h"

/* These three take send_mutex. */
void wnet_output_open(struct wnet_rail *rail);
void wnet_output_close(struct wnet_rail *rail);
void wnet_output_greet(struct wnet_rail *rail, u8 type, const void *body, u32 size);

/*
 * For the driver, which advances output.sent and output.bulk. Builds more frames once those
 * are used up. Returns 1 if there is something to send, 0 if not, or an error.
 */
int wnet_output_refill(struct wnet_rail *rail);

#endif
