// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <inttypes.h>
#include <nettle/base64.h>
#include <stdlib.h>
#include <string.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/etcd/kv.h"

/* A transaction that had lost one of its conditions would do harm. */
static json_t *needed(json_t *json)
{
	if (!json)
		weft_fatal("out of memory");
	return json;
}

json_t *weft_etcd_bytes(const void *bytes, size_t size)
{
	char *text = weft_alloc(BASE64_ENCODE_RAW_LENGTH(size));
	json_t *string;

	base64_encode_raw(text, size, bytes);
	string = needed(json_stringn_nocheck(text, BASE64_ENCODE_RAW_LENGTH(size)));
	free(text);
	return string;
}

json_t *weft_etcd_number(int64_t number)
{
	return needed(json_sprintf("%" PRId64, number));
}

json_t *weft_etcd_with(json_t *span, const char *name, json_t *value)
{
	return needed(json_object_set_new(span, name, value) ? NULL : span);
}

json_t *weft_etcd_key(const char *key)
{
	return weft_etcd_with(json_object(), "key", weft_etcd_bytes(key, strlen(key)));
}

json_t *weft_etcd_prefix(const char *prefix)
{
	size_t size = strlen(prefix);
	char *end = weft_memdup(prefix, size);
	json_t *span;

	end[size - 1]++;
	span = weft_etcd_with(weft_etcd_key(prefix), "range_end", weft_etcd_bytes(end, size));
	free(end);
	return span;
}

json_t *weft_etcd_txn(void)
{
	return needed(json_pack("{s:[], s:[]}", "compare", "success"));
}

static void append(json_t *txn, const char *list, json_t *item)
{
	if (json_array_append_new(json_object_get(txn, list), item))
		weft_fatal("out of memory");
}

static void add_condition(json_t *txn, json_t *span, const char *target)
{
	weft_etcd_with(span, "target", json_string(target));
	append(txn, "compare", weft_etcd_with(span, "result", json_string("EQUAL")));
}

void weft_etcd_if_revision(json_t *txn, json_t *span, int64_t revision)
{
	add_condition(txn, weft_etcd_with(span, "mod_revision", weft_etcd_number(revision)), "MOD");
}

void weft_etcd_if_value(json_t *txn, json_t *span, const void *value, size_t size)
{
	add_condition(txn, weft_etcd_with(span, "value", weft_etcd_bytes(value, size)), "VALUE");
}

static void add_operation(json_t *txn, const char *name, json_t *span)
{
	append(txn, "success", weft_etcd_with(json_object(), name, span));
}

void weft_etcd_get(json_t *txn, json_t *span)
{
	add_operation(txn, "request_range", span);
}

void weft_etcd_put(json_t *txn, json_t *span, const void *value, size_t size)
{
	add_operation(txn, "request_put",
		      weft_etcd_with(span, "value", weft_etcd_bytes(value, size)));
}

void weft_etcd_delete(json_t *txn, json_t *span)
{
	add_operation(txn, "request_delete_range", span);
}

bool weft_etcd_succeeded(const json_t *reply)
{
	return json_is_true(json_object_get(reply, "succeeded"));
}

json_t *weft_etcd_found(const json_t *reply, size_t place)
{
	json_t *response = json_array_get(json_object_get(reply, "responses"), place);
	json_t *range = json_object_get(response, "response_range");
	json_t *pairs = json_object_get(range, "kvs");

	return json_is_object(range) && (!pairs || json_is_array(pairs)) ? range : NULL;
}

int64_t weft_etcd_read_number(const json_t *object, const char *name)
{
	const json_t *field = json_object_get(object, name);
	const char *text = json_string_value(field);
	int64_t number;

	if (!field)
		return 0;
	if (!text || !*text || text[strspn(text, "0123456789")])
		return -1;
	errno = 0;
	number = strtoll(text, NULL, 10);
	return errno ? -1 : number;
}

void *weft_etcd_read_bytes(const json_t *object, const char *name, size_t *size)
{
	const json_t *field = json_object_get(object, name);
	size_t length = json_string_length(field);
	struct base64_decode_ctx decoder;
	uint8_t *bytes;

	*size = 0;
	if (field && !json_is_string(field))
		return NULL;
	bytes = weft_alloc(BASE64_DECODE_LENGTH(length) + 1);
	base64_decode_init(&decoder);
	if (base64_decode_update(&decoder, size, bytes, length, json_string_value(field)) &&
	    base64_decode_final(&decoder))
		return bytes;
	free(bytes);
	return NULL;
}
