/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The gateway's messages about keys. It has bytes in base64 and 64-bit numbers as strings,
 * and leaves out a field that is zero or empty. Keys are text here.
 */
#ifndef WEFT_ETCD_KV_H
#define WEFT_ETCD_KV_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

json_t *weft_etcd_bytes(const void *bytes, size_t size);
json_t *weft_etcd_number(int64_t number);
/* One key, or all that start with it. The functions below take over a span. */
json_t *weft_etcd_key(const char *key);
json_t *weft_etcd_prefix(const char *prefix);
/* Sets a field of a span, takes over @value, and returns the span. */
json_t *weft_etcd_with(json_t *span, const char *name, json_t *value);

/* A transaction. If all conditions hold, its operations take effect as one. */
json_t *weft_etcd_txn(void);
/* Zero stands for keys that do not exist. */
void weft_etcd_if_revision(json_t *txn, json_t *span, int64_t revision);
void weft_etcd_if_value(json_t *txn, json_t *span, const void *value, size_t size);
void weft_etcd_get(json_t *txn, json_t *span);
void weft_etcd_put(json_t *txn, json_t *span, const void *value, size_t size);
void weft_etcd_delete(json_t *txn, json_t *span);

/* Replies. All of these take NULL, and JSON of any shape. */
bool weft_etcd_succeeded(const json_t *reply);
/* What the get at that place in a transaction found: "kvs" and "more". NULL if it is not there. */
json_t *weft_etcd_found(const json_t *reply, size_t place);
/* Negative if it is malformed. */
int64_t weft_etcd_read_number(const json_t *object, const char *name);
/* To free, aligned, and followed by a NUL. NULL if it is malformed. */
void *weft_etcd_read_bytes(const json_t *object, const char *name, size_t *size);

#endif
