/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The four greetings by which two ends agree on a version and prove that they hold the key. */
#ifndef WNET_HANDSHAKE_H
#define WNET_HANDSHAKE_H

#include "conn.h"

void wnet_random(void *data, size_t size);
void wnet_handshake_proof(const uint8_t *key, const struct wnet_greetings *greetings,
			  const char *label, uint8_t proof[WNET_PROOF_SIZE]);

/* The client's part. @hello has its options, rail and client filled in. */
void wnet_handshake_open(struct wnet_conn *conn, const struct wnet_hello *hello,
			 unsigned int refusals);
/* Takes a greeting. Returns true, with the server's @link, once the server is authenticated. */
bool wnet_handshake_continue(struct wnet_conn *conn, uint64_t *link);

/* The server's part. Takes a greeting, and returns true once the client is authenticated. */
bool wnet_handshake_answer(struct wnet_conn *conn);
void wnet_handshake_welcome(struct wnet_conn *conn, uint64_t link);
void wnet_handshake_forget_keys(struct wnet_node *node);

#endif
