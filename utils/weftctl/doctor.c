// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl doctor: its findings, and how they are told. */
#include "utils/weftctl/doctor.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

#include "utils/common/text.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/rows.h"

static const char usage[] =
	"Usage: weftctl doctor [OPTION]...\n"
	"Checks the key, modules, reachability, versions, clocks, limits, space and clients, and\n"
	"says how to fix what it finds. Exits with 1 for a failure, and with 0 for mere warnings.\n"
	"\nIt takes --fs, --mgs, --key, --timeout and --json as status does.\n"
	"\nExample: weftctl doctor --fs scratch --mgs 192.0.2.1\n";

__attribute__((format(printf, 4, 0))) static void add(struct weftctl_doctor *doctor,
						      enum weftctl_verdict verdict, const char *fix,
						      const char *format, va_list arguments)
{
	static const char *const words[] = { "ok", "warning", "failure" };
	char *detail, *escaped;

	if (vasprintf(&detail, format, arguments) < 0)
		detail = NULL;
	escaped = weft_escape(weft_must(detail));
	json_array_append_new(doctor->findings,
			      json_pack("{s:s, s:s, s:s, s:s*}", "check", doctor->check, "result",
					words[verdict], "detail", escaped, "fix", fix));
	doctor->worst = MAX(doctor->worst, verdict);
	free(escaped);
	free(detail);
}

void weftctl_diagnose(struct weftctl_doctor *doctor, enum weftctl_verdict verdict, const char *fix,
		      const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add(doctor, verdict, fix, format, arguments);
	va_end(arguments);
}

void weftctl_all_well(struct weftctl_doctor *doctor, const char *format, ...)
{
	const json_t *last =
		json_array_get(doctor->findings, json_array_size(doctor->findings) - 1);
	va_list arguments;

	if (last && !strcmp(json_string_value(json_object_get(last, "check")), doctor->check))
		return;
	va_start(arguments, format);
	add(doctor, WEFTCTL_OK, NULL, format, arguments);
	va_end(arguments);
}

/* A fix gets a line of its own. */
static void print_table(json_t *findings)
{
	static const struct weftctl_field fields[] = {
		{ "CHECK", "check", WEFTCTL_TEXT },
		{ "RESULT", "result", WEFTCTL_TEXT },
		{ "DETAIL", "detail", WEFTCTL_TEXT },
		{},
	};
	json_t *rows = json_array(), *finding;
	size_t i;

	json_array_foreach(findings, i, finding) {
		json_t *fix = json_object_get(finding, "fix");

		json_array_append(rows, finding);
		if (fix)
			json_array_append_new(rows, json_pack("{s:s, s:s, s:O}", "check", "",
							      "result", "  fix:", "detail", fix));
	}
	weftctl_print_rows(rows, fields, false);
	json_decref(rows);
}

int weftctl_doctor(int argc, char **argv)
{
	struct weftctl_doctor doctor = { .admin.timeout_ms = WEFTCTL_SURVEY_MS };
	struct weftctl_admin *admin = &doctor.admin;

	weftctl_admin_option(admin, argc, argv, NULL, usage);
	if (weftctl_refuse_words(argc, argv) ||
	    weftctl_name_filesystem(admin->name, admin->mgs, admin->key, &admin->fs))
		return WEFT_EXIT_USAGE;
	doctor.findings = json_array();
	weftctl_examine_modules(&doctor);
	if (weftctl_examine_key_file(&doctor))
		weftctl_examine_cluster(&doctor);
	weftctl_admin_close(admin);
	if (admin->json)
		weftctl_print_json(json_pack("{s:s, s:b, s:O}", "filesystem", admin->fs.name, "ok",
					     doctor.worst != WEFTCTL_FAILURE, "findings",
					     doctor.findings));
	else
		print_table(doctor.findings);
	json_decref(doctor.findings);
	return doctor.worst == WEFTCTL_FAILURE ? EXIT_FAILURE : EXIT_SUCCESS;
}
