// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/etcd/kv.h"
#include "servers/etcd/presence.h"

#define LEASE_SECONDS 10
#define RENEW_MS 1500

void weft_etcd_presence_set(struct weft_etcd_presence *presence, const void *value, size_t size)
{
	free(presence->value);
	presence->value = weft_memdup(value, size);
	presence->size = size;
	presence->is_stored = false;
	presence->due_ms = 0;
}

static json_t *with_number(const char *name, int64_t number)
{
	return weft_etcd_with(json_object(), name, weft_etcd_number(number));
}

/* Returns whether it has a lease now. */
static bool renew(struct weft_etcd_presence *presence, struct weft_etcd *etcd)
{
	json_t *reply;
	bool lives;

	if (presence->lease) {
		reply = weft_etcd_call(etcd, "lease/keepalive", with_number("ID", presence->lease));
		if (!reply)
			return false;
		lives = weft_etcd_read_number(reply, "TTL") > 0;
		json_decref(reply);
		if (lives)
			return true;
	}
	reply = weft_etcd_call(etcd, "lease/grant", with_number("TTL", LEASE_SECONDS));
	presence->lease = MAX(weft_etcd_read_number(reply, "ID"), 0);
	presence->is_stored = false;
	json_decref(reply);
	return presence->lease;
}

void weft_etcd_presence_keep(struct weft_etcd_presence *presence, struct weft_etcd *etcd,
			     const char *key, bool is_seen)
{
	json_t *txn, *span, *reply;

	if (!presence->value || weft_now_ms() < presence->due_ms)
		return;
	if (renew(presence, etcd) && !(presence->is_stored && is_seen)) {
		txn = weft_etcd_txn();
		span = weft_etcd_with(weft_etcd_key(key), "lease",
				      weft_etcd_number(presence->lease));
		weft_etcd_put(txn, span, presence->value, presence->size);
		reply = weft_etcd_call(etcd, "kv/txn", txn);
		presence->is_stored = weft_etcd_succeeded(reply);
		json_decref(reply);
	}
	presence->due_ms = weft_now_ms() + RENEW_MS;
}

void weft_etcd_presence_end(struct weft_etcd_presence *presence, struct weft_etcd *etcd)
{
	if (presence->lease)
		weft_etcd_part(etcd, "lease/revoke", with_number("ID", presence->lease));
	free(presence->value);
}
