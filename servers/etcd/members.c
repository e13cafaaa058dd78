// SPDX-License-Identifier: GPL-2.0-or-later
#include <curl/curl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/etcd/members.h"

#define DEFAULT_PORT "2379"

static char *part_of(CURLU *url, CURLUPart which, unsigned int flags)
{
	char *part = NULL, *copy;

	if (curl_url_get(url, which, &part, flags))
		return NULL;
	copy = weft_memdup(part, strlen(part) + 1);
	curl_free(part);
	return copy;
}

static bool has_more_than(CURLU *url, CURLUPart which, const char *usual)
{
	char *part = part_of(url, which, 0);
	bool has_more = part && strcmp(part, usual);

	free(part);
	return has_more;
}

static bool fits_json(const char *text)
{
	json_t *string = json_string(text);
	bool fits = string;

	json_decref(string);
	return fits;
}

static const char *take_parts(CURLU *url, const char *scheme, struct weft_etcd_member *member)
{
	char *host = part_of(url, CURLUPART_HOST, 0), *port = part_of(url, CURLUPART_PORT, 0);

	if (asprintf(&member->url, "%s://%s:%s", scheme, host ?: "", port ?: DEFAULT_PORT) < 0)
		weft_fatal("out of memory");
	free(host);
	free(port);
	if (has_more_than(url, CURLUPART_PATH, "/") || has_more_than(url, CURLUPART_QUERY, "") ||
	    has_more_than(url, CURLUPART_FRAGMENT, ""))
		return "has more than a host and a port";
	if (!has_more_than(url, CURLUPART_USER, "") && !has_more_than(url, CURLUPART_PASSWORD, ""))
		return NULL;
	member->user = part_of(url, CURLUPART_USER, CURLU_URLDECODE);
	member->password = part_of(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
	if (!fits_json(member->user) || !fits_json(member->password) || !*member->user)
		return "needs both a user and a password, in UTF-8, or neither";
	return NULL;
}

static const char *parse_url(const char *text, bool needs_tls, struct weft_etcd_member *member)
{
	bool has_tls = !strncasecmp(text, "https://", strlen("https://"));
	const char *fault;
	CURLU *url;

	if (!has_tls && strncasecmp(text, "http://", strlen("http://")))
		return "does not start with http:// or https://";
	if (needs_tls && !has_tls)
		return "is not https://, though there are options for TLS";
	url = curl_url();
	if (!url)
		weft_fatal("out of memory");
	if (curl_url_set(url, CURLUPART_URL, text, 0))
		fault = "is not of the form http[s]://[USER:PASSWORD@]HOST[:PORT]";
	else
		fault = take_parts(url, has_tls ? "https" : "http", member);
	curl_url_cleanup(url);
	return fault;
}

int weft_etcd_members_parse(const struct weft_etcd_place *place, struct weft_etcd_members *members)
{
	char *copy = weft_memdup(place->urls, sizeof(place->urls)), *rest = copy;
	const char *fault = NULL;
	unsigned int number = 0;

	*members = (struct weft_etcd_members){};
	while (rest && !fault) {
		if (++number > WEFT_ETCD_MAX_MEMBERS)
			fault = "is one too many";
		else
			fault = parse_url(strsep(&rest, ","), *place->ca || *place->cert,
					  &members->of[members->count++]);
	}
	free(copy);
	if (!fault)
		return 0;
	weft_etcd_members_free(members);
	return weft_fail(-EINVAL, "etcd's URL number %u %s", number, fault);
}

void weft_etcd_members_free(struct weft_etcd_members *members)
{
	while (members->count) {
		struct weft_etcd_member *member = &members->of[--members->count];

		free(member->url);
		free(member->user);
		free(member->password);
	}
}
