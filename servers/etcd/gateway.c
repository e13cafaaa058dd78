// SPDX-License-Identifier: GPL-2.0-or-later
#include <curl/curl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/etcd/gateway.h"
#include "servers/etcd/members.h"

#define SILENCE_MS 3000
#define LONGEST_MS 30000
#define PARTING_MS 1000
#define ROUND_GAP_MS 200
#define REPEAT_MS 60000
#define MAX_REPLY (64 << 20)
#define MAX_TOKEN 8192
#define MAX_QUOTE 160

/* gRPC's codes. */
#define DEADLINE_EXCEEDED 4
#define UNAVAILABLE 14
#define UNAUTHENTICATED 16

struct complaint {
	int cause;
	uint64_t until_ms;
};

struct weft_etcd {
	const struct weft_etcd_place *place;
	struct weft_etcd_members members;
	struct complaint complaints[WEFT_ETCD_MAX_MEMBERS];
	unsigned int current;
	CURLM *multi; /* keeps the connections */
	char *token; /* for the current member; empty if it wants none */
	bool may_recover; /* the last failure was of a kind that passes by itself */
	uint64_t parting_ms; /* the end of the last call, once that has begun */
	atomic_bool interrupted;
};

struct transfer {
	void (*heard)(void *context); /* for a stream */
	void *context;
	char *text; /* what has come, and is not yet parsed */
	size_t size;
	uint64_t deadline_ms;
	bool has_begun;

	int cause; /* of the failure: gRPC's code, or the negative of libcurl's */
	char fault[CURL_ERROR_SIZE]; /* empty after success */
};

static void start_libraries(void)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT))
		weft_fatal("libcurl cannot start");
	json_object_seed(0);
}

struct weft_etcd *weft_etcd_open(const struct weft_etcd_place *place)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct weft_etcd *etcd = weft_alloc(sizeof(*etcd));

	pthread_once(&once, start_libraries);
	if (weft_etcd_members_parse(place, &etcd->members)) {
		free(etcd);
		return NULL;
	}
	etcd->place = place;
	etcd->multi = curl_multi_init();
	if (!etcd->multi)
		weft_fatal("libcurl cannot start");
	return etcd;
}

void weft_etcd_close(struct weft_etcd *etcd)
{
	curl_multi_cleanup(etcd->multi);
	weft_etcd_members_free(&etcd->members);
	free(etcd->token);
	free(etcd);
}

void weft_etcd_interrupt(struct weft_etcd *etcd)
{
	etcd->interrupted = true;
	curl_multi_wakeup(etcd->multi);
}

bool weft_etcd_pause(struct weft_etcd *etcd, unsigned int ms)
{
	if (!etcd->interrupted)
		curl_multi_poll(etcd->multi, NULL, 0, ms, NULL);
	return !etcd->interrupted;
}

static void fail(struct transfer *transfer, int cause, const char *fault)
{
	if (*transfer->fault)
		return;
	transfer->cause = cause;
	snprintf(transfer->fault, sizeof(transfer->fault), "%s",
		 fault && *fault ? fault : "it refuses, and gives no reason");
}

static const char *text_of(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

/* etcd refuses some requests in plain text. More than that might be an echo of a password. */
static void fail_as_strange(struct transfer *transfer, size_t size)
{
	char fault[CURL_ERROR_SIZE] = "its answer is not that of a /v3 gateway";
	size_t plain = 0;

	while (plain < MIN(size, MAX_QUOTE) && !strchr("{<\"\n", transfer->text[plain]))
		plain++;
	if (plain)
		sprintf(fault + strlen(fault), ": %.*s", (int)plain, transfer->text);
	fail(transfer, 0, fault);
}

/* A method that streams wraps each message in "result", and its errors in "error". */
static json_t *parse(struct transfer *transfer, size_t size)
{
	json_t *whole = json_loadb(transfer->text, size, 0, NULL);
	json_t *message = json_object_get(whole, "result") ?: whole;
	json_t *error = json_object_get(whole, "error");

	if (json_is_object(error)) {
		fail(transfer,
		     json_integer_value(json_object_get(error, "grpc_code") ?:
						json_object_get(error, "code")),
		     text_of(error, "message"));
	} else if (error || json_object_get(whole, "code")) {
		fail(transfer, json_integer_value(json_object_get(whole, "code")),
		     text_of(whole, "message"));
	} else if (json_is_true(json_object_get(message, "canceled"))) {
		fail(transfer, 0, text_of(message, "cancel_reason"));
	} else if (!json_is_object(json_object_get(message, "header"))) {
		fail_as_strange(transfer, size);
	}
	message = *transfer->fault ? NULL : json_incref(message);
	json_decref(whole);
	return message;
}

/* Each message of a stream is a line. */
static void take_lines(struct transfer *transfer)
{
	char *end;

	while (!*transfer->fault && (end = memchr(transfer->text, '\n', transfer->size))) {
		json_decref(parse(transfer, end - transfer->text));
		transfer->size -= end + 1 - transfer->text;
		memmove(transfer->text, end + 1, transfer->size);
		transfer->has_begun = true;
		transfer->heard(transfer->context);
	}
}

static size_t receive(char *bytes, size_t one, size_t size, void *context)
{
	struct transfer *transfer = context;

	(void)one;
	if (size > MAX_REPLY - transfer->size) {
		fail(transfer, 0, "its answer is too long");
		return 0;
	}
	transfer->text = weft_realloc(transfer->text, transfer->size + size, 1);
	memcpy(transfer->text + transfer->size, bytes, size);
	transfer->size += size;
	transfer->deadline_ms = weft_now_ms() + SILENCE_MS;
	if (transfer->heard)
		take_lines(transfer);
	return *transfer->fault ? 0 : size;
}

static struct curl_slist *add_header(struct curl_slist *list, const char *name, const char *value)
{
	char *line;

	if (asprintf(&line, "%s: %s", name, value) < 0)
		weft_fatal("out of memory");
	list = curl_slist_append(list, line);
	if (!list)
		weft_fatal("out of memory");
	free(line);
	return list;
}

static struct curl_slist *headers_of(const struct weft_etcd *etcd)
{
	struct curl_slist *list = add_header(NULL, "Content-Type", "application/json");

	list = add_header(list, "Expect", "");
	/* A member without a leader then refuses at once, and ends its watches. */
	list = add_header(list, "Grpc-Metadata-Hasleader", "true");
	return etcd->token && *etcd->token ? add_header(list, "Authorization", etcd->token) : list;
}

static CURL *new_handle(const struct weft_etcd *etcd, const char *method)
{
	const struct weft_etcd_place *place = etcd->place;
	CURL *handle = curl_easy_init();
	char *url;

	if (!handle || asprintf(&url, "%s/v3/%s", etcd->members.of[etcd->current].url, method) < 0)
		weft_fatal("out of memory");
	curl_easy_setopt(handle, CURLOPT_URL, url);
	free(url);
	curl_easy_setopt(handle, CURLOPT_PROXY, "");
	curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Or giving up would wait for a name server that does not answer. */
	curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
	if (*place->ca) {
		curl_easy_setopt(handle, CURLOPT_CAINFO, place->ca);
		curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
	}
	if (*place->cert) {
		curl_easy_setopt(handle, CURLOPT_SSLCERT, place->cert);
		curl_easy_setopt(handle, CURLOPT_SSLKEY, place->key);
	}
	return handle;
}

static CURLcode run(struct weft_etcd *etcd, struct transfer *transfer)
{
	uint64_t end_ms = etcd->parting_ms ?: weft_now_ms() + LONGEST_MS;

	transfer->deadline_ms = weft_now_ms() + SILENCE_MS;
	while (!etcd->interrupted || etcd->parting_ms) {
		uint64_t now_ms = weft_now_ms(), until_ms;
		const CURLMsg *done;
		int count;

		if (curl_multi_perform(etcd->multi, &count))
			return CURLE_OUT_OF_MEMORY;
		done = curl_multi_info_read(etcd->multi, &count);
		if (done)
			return done->data.result;
		until_ms = transfer->has_begun ? end_ms : MIN(end_ms, transfer->deadline_ms);
		if (now_ms >= until_ms)
			return transfer->has_begun ? CURLE_OK : CURLE_OPERATION_TIMEDOUT;
		curl_multi_poll(etcd->multi, NULL, 0, until_ms - now_ms, NULL);
	}
	return CURLE_ABORTED_BY_CALLBACK;
}

/* Returns the reply, unless it fails or is a stream. */
static json_t *post(struct weft_etcd *etcd, const char *method, const json_t *request,
		    struct transfer *transfer)
{
	char *body = json_dumps(request, JSON_COMPACT), detail[CURL_ERROR_SIZE] = "";
	struct curl_slist *headers = headers_of(etcd);
	CURL *handle = new_handle(etcd, method);
	json_t *reply = NULL;
	CURLcode code;

	if (!body)
		weft_fatal("out of memory");
	*transfer = (struct transfer){ .heard = transfer->heard, .context = transfer->context };
	curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
	code = curl_multi_add_handle(etcd->multi, handle) ? CURLE_OUT_OF_MEMORY :
							    run(etcd, transfer);
	if (code)
		fail(transfer, -(int)code, *detail ? detail : curl_easy_strerror(code));
	else if (!transfer->has_begun || transfer->size)
		reply = parse(transfer, transfer->size);
	curl_multi_remove_handle(etcd->multi, handle);
	curl_easy_cleanup(handle);
	curl_slist_free_all(headers);
	free(transfer->text);
	free(body);
	return reply;
}

static bool fits_header(const char *token)
{
	size_t size = 0;

	while (token[size] > ' ' && token[size] < 0x7f)
		size++;
	return size && size <= MAX_TOKEN && !token[size];
}

static bool log_in(struct weft_etcd *etcd, struct transfer *transfer)
{
	const struct weft_etcd_member *member = &etcd->members.of[etcd->current];
	struct transfer own = {};
	json_t *request, *reply;
	const char *token;

	if (etcd->token || !member->user)
		return true;
	request = json_pack("{s:s, s:s}", "name", member->user, "password", member->password);
	reply = post(etcd, "auth/authenticate", request, &own);
	token = text_of(reply, "token");
	/* So that MGSs can be given their passwords before etcd asks for them. */
	if (strstr(own.fault, "authentication is not enabled"))
		etcd->token = weft_alloc(1);
	else if (token && fits_header(token))
		etcd->token = weft_memdup(token, strlen(token) + 1);
	else
		fail(transfer, own.cause, reply ? "its token is malformed" : own.fault);
	json_decref(request);
	json_decref(reply);
	return etcd->token;
}

static void log_out(struct weft_etcd *etcd)
{
	free(etcd->token);
	etcd->token = NULL;
}

static void turn_away(struct weft_etcd *etcd, int cause, const char *fault)
{
	struct complaint *last = &etcd->complaints[etcd->current];
	uint64_t now_ms = weft_now_ms();

	if (etcd->interrupted)
		return;
	if (cause != last->cause || now_ms >= last->until_ms) {
		weft_log("etcd at %s: %s", etcd->members.of[etcd->current].url, fault);
		*last = (struct complaint){ cause, now_ms + REPEAT_MS };
	}
	etcd->may_recover = cause == UNAVAILABLE || cause == DEADLINE_EXCEEDED ||
			    cause == -CURLE_OPERATION_TIMEDOUT;
	etcd->current = (etcd->current + 1) % etcd->members.count;
	log_out(etcd);
}

void weft_etcd_blame(struct weft_etcd *etcd, const char *fault)
{
	turn_away(etcd, -CURL_LAST - (int)strlen(fault), fault);
}

static json_t *ask(struct weft_etcd *etcd, const char *method, json_t *request,
		   struct transfer *transfer)
{
	json_t *reply = log_in(etcd, transfer) ? post(etcd, method, request, transfer) : NULL;

	/* Tokens lapse. */
	if (transfer->cause == UNAUTHENTICATED && etcd->token) {
		log_out(etcd);
		reply = log_in(etcd, transfer) ? post(etcd, method, request, transfer) : NULL;
	}
	if (*transfer->fault)
		turn_away(etcd, transfer->cause, transfer->fault);
	json_decref(request);
	return reply;
}

json_t *weft_etcd_call(struct weft_etcd *etcd, const char *method, json_t *request)
{
	return ask(etcd, method, request, &(struct transfer){});
}

json_t *weft_etcd_insist(struct weft_etcd *etcd, const char *method, json_t *request)
{
	uint64_t end_ms = weft_now_ms() + LONGEST_MS;
	json_t *reply = NULL;
	bool has_hope;

	do {
		has_hope = false;
		for (unsigned int i = 0; !reply && i < etcd->members.count; i++) {
			reply = weft_etcd_call(etcd, method, json_incref(request));
			has_hope |= etcd->may_recover;
		}
	} while (!reply && has_hope && weft_now_ms() < end_ms &&
		 weft_etcd_pause(etcd, ROUND_GAP_MS));
	json_decref(request);
	return reply;
}

void weft_etcd_stream(struct weft_etcd *etcd, const char *method, json_t *request,
		      void (*heard)(void *context), void *context)
{
	struct transfer transfer = { .heard = heard, .context = context };

	json_decref(ask(etcd, method, request, &transfer));
}

void weft_etcd_part(struct weft_etcd *etcd, const char *method, json_t *request)
{
	etcd->parting_ms = weft_now_ms() + PARTING_MS;
	json_decref(weft_etcd_call(etcd, method, request));
}
