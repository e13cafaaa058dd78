// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl net show. The kernel's replies become JSON, and the table is drawn from that. */
#include <libsmartcols.h>
#include <stdio.h>
#include <stdlib.h>

#include "lnetlike/user/wnet.h"
#include "servers/common/base.h"
#include "servers/common/log.h"
#include "servers/common/options.h"
#include "utils/common/text.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/net.h"
#include "utils/weftctl/rows.h"

static const char usage[] = "Usage: weftctl net show [--json]\n"
			    "Lists the timeouts, and each rail from this client to a server.\n"
			    "\nExample: weftctl net show --json\n";

struct field {
	const char *key;
	enum wnet_attribute attribute;
};

static const struct field timeouts[] = {
	{ "connect", WNET_A_CONNECT_TIMEOUT },
	{ "rail", WNET_A_RAIL_TIMEOUT },
	{ "link", WNET_A_LINK_TIMEOUT },
};

static const struct field counters[] = {
	{ "requests", WNET_A_REQUESTS },
	{ "resends", WNET_A_RESENDS },
	{ "errors", WNET_A_ERRORS },
	{ "copies", WNET_A_COPIES },
	{ "bytes_sent", WNET_A_BYTES_SENT },
	{ "bytes_received", WNET_A_BYTES_RECEIVED },
	{ "rdma_read_bytes", WNET_A_RDMA_READ_BYTES },
	{ "rdma_write_bytes", WNET_A_RDMA_WRITE_BYTES },
};

/* Each limit is the next attribute. */
static const struct field credits[] = {
	{ "urgent", WNET_A_URGENT_USED },
	{ "small", WNET_A_SMALL_USED },
	{ "bulk", WNET_A_BULK_USED },
	{ "bytes", WNET_A_WINDOW_USED },
};

static const char *const states[] = {
	[WNET_SHOWN_IDLE] = "idle",
	[WNET_SHOWN_DOWN] = "down",
	[WNET_SHOWN_CONNECTING] = "connecting",
	[WNET_SHOWN_UP] = "up",
	[WNET_SHOWN_DISABLED] = "disabled",
};

static json_t *json_number(const struct nlattr *attribute)
{
	return json_integer(weftctl_netlink_number(attribute));
}

/* An empty string is left out. */
static void set_text(json_t *object, const char *key, const struct nlattr *attribute)
{
	char *text = weft_escape(attribute ? nla_get_string(attribute) : "");

	if (*text)
		json_object_set_new(object, key, json_string(text));
	free(text);
}

static void take_timeouts(struct nlattr **attributes, void *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(timeouts); i++) {
		uint64_t ms = weftctl_netlink_number(attributes[timeouts[i].attribute]);

		json_object_set_new(object, timeouts[i].key, json_real(ms / 1000.0));
	}
}

static json_t *json_rail(struct nlattr **attributes)
{
	uint64_t state = weftctl_netlink_number(attributes[WNET_A_STATE]);
	int error = weftctl_netlink_number(attributes[WNET_A_ERROR]);
	json_t *rail, *classes = json_object();
	char text[WNET_ADDR_TEXT_SIZE];
	struct wnet_addr addr = {};

	nla_memcpy(&addr, attributes[WNET_A_ADDRESSES], sizeof(addr));
	wnet_addr_format(&addr, text);
	rail = json_pack("{ss ss ss* so}", "address", text, "state",
			 state < ARRAY_SIZE(states) ? states[state] : "unknown", "last_error",
			 error ? weftctl_net_strerror(-error, &addr) : NULL, "credits", classes);
	set_text(rail, "device", attributes[WNET_A_DEVICE]);
	for (size_t i = 0; i < ARRAY_SIZE(credits); i++) {
		struct nlattr **pair = &attributes[credits[i].attribute];

		json_object_set_new(classes, credits[i].key,
				    json_pack("{so so}", "used", json_number(pair[0]), "limit",
					      json_number(pair[1])));
	}
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		json_object_set_new(rail, counters[i].key,
				    json_number(attributes[counters[i].attribute]));
	return rail;
}

static long long number_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static void take_rail(struct nlattr **attributes, void *peers)
{
	json_t *peer = json_array_get(peers, json_array_size(peers) - 1);
	json_int_t id = weftctl_netlink_number(attributes[WNET_A_PEER]);

	if (!peer || number_at(peer, "id") != id) {
		peer = json_pack("{sI}", "id", id);
		set_text(peer, "filesystem", attributes[WNET_A_REALM]);
		set_text(peer, "role", attributes[WNET_A_ROLE]);
		json_object_set_new(peer, "waiting", json_number(attributes[WNET_A_WAITING]));
		json_object_set_new(peer, "rails", json_array());
		json_array_append_new(peers, peer);
	}
	json_array_append_new(json_object_get(peer, "rails"), json_rail(attributes));
}

struct row {
	struct libscols_line *line;
	size_t column;
};

static __printf(2, 3) void add_cell(struct row *row, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	scols_line_refer_data(row->line, row->column++, weft_must(text));
}

static void add_text(struct row *row, const json_t *object, const char *key)
{
	add_cell(row, "%s", json_string_value(json_object_get(object, key)) ?: "-");
}

static void add_row(struct libscols_table *table, const json_t *peer, const json_t *rail)
{
	struct row row = { .line = weft_must(scols_table_new_line(table, NULL)) };
	long long used = 0, limit = 0;

	/* The last is in bytes. */
	for (size_t i = 0; i < ARRAY_SIZE(credits) - 1; i++) {
		json_t *pair = json_object_get(json_object_get(rail, "credits"), credits[i].key);

		used += number_at(pair, "used");
		limit += number_at(pair, "limit");
	}
	add_cell(&row, "%lld", number_at(peer, "id"));
	add_text(&row, peer, "filesystem");
	add_text(&row, peer, "role");
	add_text(&row, rail, "address");
	add_text(&row, rail, "device");
	add_text(&row, rail, "state");
	add_cell(&row, "%lld/%lld", used, limit);
	add_cell(&row, "%lld", number_at(rail, "requests"));
	add_cell(&row, "%.1fM", number_at(rail, "bytes_sent") / 1048576.0);
	add_cell(&row, "%.1fM", number_at(rail, "bytes_received") / 1048576.0);
	add_cell(&row, "%lld", number_at(rail, "resends"));
	add_cell(&row, "%lld", number_at(rail, "errors"));
	add_text(&row, rail, "last_error");
}

static void print_table(const json_t *seconds, const json_t *peers)
{
	static const struct {
		const char *title;
		bool numeric;
	} columns[] = {
		{ "PEER", true },	 { "FS", false },      { "ROLE", false },
		{ "ADDRESS", false },	 { "DEVICE", false },  { "STATE", false },
		{ "CREDITS", true },	 { "REQUESTS", true }, { "SENT", true },
		{ "RECEIVED", true },	 { "RESENDS", true },  { "ERRORS", true },
		{ "LAST-ERROR", false },
	};
	struct libscols_table *table = weft_must(scols_new_table());

	fputs("Timeouts:", stdout);
	for (size_t i = 0; i < ARRAY_SIZE(timeouts); i++)
		printf("%s %s %g s", i ? "," : "", timeouts[i].key,
		       json_real_value(json_object_get(seconds, timeouts[i].key)));
	puts(json_array_size(peers) ? "" : "\nNo peers: nothing is mounted.");

	scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		weft_must(scols_table_new_column(table, columns[i].title, 0,
						 columns[i].numeric ? SCOLS_FL_RIGHT : 0));
	for (size_t i = 0; i < json_array_size(peers); i++) {
		const json_t *peer = json_array_get(peers, i);
		const json_t *rails = json_object_get(peer, "rails");

		for (size_t j = 0; j < json_array_size(rails); j++)
			add_row(table, peer, json_array_get(rails, j));
	}
	scols_print_table(table);
	scols_unref_table(table);
}

int weftctl_net_show(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	json_t *seconds, *peers, *top;
	bool json = false;
	int error;

	while (weft_next_option(argc, argv, options, usage))
		json = true;
	if (weftctl_refuse_words(argc, argv))
		return WEFT_EXIT_USAGE;
	seconds = json_object();
	peers = json_array();
	top = weft_must(json_pack("{so so}", "timeouts", seconds, "peers", peers));
	error = weftctl_netlink_call(weftctl_netlink_request(WNET_CMD_GET_TIMEOUTS, false),
				     take_timeouts, seconds);
	if (!error)
		error = weftctl_netlink_call(weftctl_netlink_request(WNET_CMD_GET_RAILS, true),
					     take_rail, peers);
	if (!error && json)
		weftctl_print_json(json_incref(top));
	else if (!error)
		print_table(seconds, peers);
	json_decref(top);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
