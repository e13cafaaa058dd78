/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Calls to etcd's /v3 JSON gateway. A client is for one thread, and stays with one member
 * until that fails. It logs each member's failures, but not the same again within a minute.
 */
#ifndef WEFT_ETCD_GATEWAY_H
#define WEFT_ETCD_GATEWAY_H

#include <jansson.h>

#include "servers/common/label.h"

struct weft_etcd;

/* Contacts nobody. Returns NULL after logging why. @place must outlive the client. */
struct weft_etcd *weft_etcd_open(const struct weft_etcd_place *place);
void weft_etcd_close(struct weft_etcd *etcd);

/*
 * These take over @request, and @method is such as "kv/txn". They return a reply that has
 * a header, to be put, or NULL. The request may then have taken effect, or may yet.
 */

/* Asks one member, and gives up after a few seconds of silence. */
json_t *weft_etcd_call(struct weft_etcd *etcd, const char *method, json_t *request);
/* Asks each in turn, and waits for a while if they only lack a leader or are slow. */
json_t *weft_etcd_insist(struct weft_etcd *etcd, const char *method, json_t *request);

/* Calls heard() for each message of the answer, for half a minute or until it fails. */
void weft_etcd_stream(struct weft_etcd *etcd, const char *method, json_t *request,
		      void (*heard)(void *context), void *context);
/* For a reply that its caller finds wrong: logs that, and turns to the next member. */
void weft_etcd_blame(struct weft_etcd *etcd, const char *fault);
/* Returns false, at once, if the client is interrupted. */
bool weft_etcd_pause(struct weft_etcd *etcd, unsigned int ms);

/* From any thread: the call in progress and all later ones fail at once, without a message. */
void weft_etcd_interrupt(struct weft_etcd *etcd);
/* A last call, even after that. It gets a second. */
void weft_etcd_part(struct weft_etcd *etcd, const char *method, json_t *request);

#endif
