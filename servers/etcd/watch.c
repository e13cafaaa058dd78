// SPDX-License-Identifier: GPL-2.0-or-later
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/etcd/gateway.h"
#include "servers/etcd/kv.h"
#include "servers/etcd/watch.h"

#define GAP_MS 500

struct weft_etcd_watch {
	struct weft_etcd *etcd;
	json_t *request;
	void (*ring)(void *context);
	void *context;
	pthread_t thread;
};

/* A stream's first message says that the watch is in place, so that rings too. */
static void *run_watch(void *context)
{
	struct weft_etcd_watch *watch = context;
	uint64_t began_ms;

	do {
		began_ms = weft_now_ms();
		weft_etcd_stream(watch->etcd, "watch", json_incref(watch->request), watch->ring,
				 watch->context);
	} while (weft_etcd_pause(watch->etcd, weft_now_ms() - began_ms < GAP_MS ? GAP_MS : 0));
	return NULL;
}

struct weft_etcd_watch *weft_etcd_watch_start(const struct weft_etcd_place *place, const char *key,
					      void (*ring)(void *context), void *context)
{
	struct weft_etcd *etcd = weft_etcd_open(place);
	struct weft_etcd_watch *watch;

	if (!etcd)
		return NULL;
	watch = weft_alloc(sizeof(*watch));
	watch->etcd = etcd;
	watch->request = weft_etcd_with(json_object(), "create_request", weft_etcd_key(key));
	watch->ring = ring;
	watch->context = context;
	watch->thread = weft_start_thread("etcd-watch", run_watch, watch);
	return watch;
}

void weft_etcd_watch_stop(struct weft_etcd_watch *watch)
{
	weft_etcd_interrupt(watch->etcd);
	pthread_join(watch->thread, NULL);
	weft_etcd_close(watch->etcd);
	json_decref(watch->request);
	free(watch);
}
