// SPDX-License-Identifier: GPL-2.0-or-later
/* weftctl scrub: has the OSTs read their objects, and compare them with their checksums. */
#include <inttypes.h>
#include <stdlib.h>

#include "servers/common/log.h"
#include "utils/common/number.h"
#include "utils/weftctl/command.h"
#include "utils/weftctl/findings.h"
#include "utils/weftctl/pace.h"
#include "utils/weftctl/rows.h"

#define EXIT_DAMAGED 4
#define EXIT_UNFINISHED 8

static const char usage[] =
	"Usage: weftctl scrub [OPTION]...\n"
	"Reads the OSTs' data, and names the files that do not match their checksums.\n"
	"Exits with 0 if all is well, 4 for damage, and 8 if it could not read everything.\n\n" WEFTCTL_RATE_USAGE
	"  --ost INDEX  only this OST\n"
	"  --seal       give checksums to data that has none\n" WEFTCTL_ADMIN_USAGE
	"\nExample: weftctl scrub --ost 3 --rate 500M\n";

struct scrub {
	struct weftctl_admin admin;
	struct weftctl_findings findings;
	struct weftctl_pace pace;
	__u64 only;
	bool seal;
	uint64_t objects, good, unchecked, damaged;
};

static int scrub_object(void *context, uint32_t ost, const struct weft_object_id *id)
{
	struct scrub *scrub = context;
	uint64_t rate = scrub->pace.rate;
	uint64_t step = rate && rate < 4 * WEFT_MAX_SCRUB ? WNET_MAX_BULK : WEFT_MAX_SCRUB;
	uint64_t offset = 0, damaged = 0;
	char name[WEFTCTL_OBJECT_TEXT];
	int error = 0;

	weftctl_object_name(ost, id, name);
	while (offset != WEFT_NO_DATA) {
		struct weft_extent *extent =
			weftctl_begin(&scrub->admin, ost, WEFT_OP_SCRUB, WEFT_REC_EXTENT,
				      sizeof(*extent), NULL, 0);
		const struct weft_scrubbed *found;

		extent->object = *id;
		extent->offset = cpu_to_le64(offset);
		extent->length = cpu_to_le64(step);
		extent->flags = cpu_to_le32(scrub->seal ? WEFT_EXTENT_SEAL : 0);
		error = weftctl_try(&scrub->admin);
		found = error ? NULL :
				weftctl_answer(&scrub->admin, WEFT_REC_SCRUBBED, sizeof(*found));
		if (error == -EIO)
			break;
		if (!found || le64_to_cpu(found->next) <= offset)
			return weft_fail(-EIO, "%s: %s", name, weftctl_strerror(error ?: -EPROTO));
		offset = le64_to_cpu(found->next);
		scrub->good += le64_to_cpu(found->good);
		scrub->unchecked += le64_to_cpu(found->unchecked);
		damaged += le64_to_cpu(found->damaged);
		weftctl_progress("OST%u: %" PRIu64 " objects and %" PRIu64 " MiB so far",
				 WEFT_TARGET_INDEX(ost), scrub->objects,
				 (scrub->good + scrub->unchecked) >> 20);
		weftctl_pace_book(&scrub->pace, le64_to_cpu(found->good) +
							le64_to_cpu(found->unchecked) +
							le64_to_cpu(found->damaged));
		weftctl_sleep_until(scrub->pace.due_ms);
	}
	scrub->objects++;
	scrub->damaged += damaged;
	if (error)
		weftctl_find(&scrub->findings, "damaged", le64_to_cpu(id->ino),
			     "object %s cannot be read", name);
	else if (damaged)
		weftctl_find(&scrub->findings, "damaged", le64_to_cpu(id->ino),
			     "%" PRIu64 " bytes of object %s", damaged, name);
	return 0;
}

static void report(const struct scrub *scrub)
{
	json_t *list = scrub->admin.json ? json_array() : NULL;

	weftctl_progress_end();
	for (size_t i = 0; i < scrub->findings.count; i++)
		weftctl_finding_tell(&scrub->findings.items[i], list);
	if (list)
		weftctl_print_json(json_pack("{s:I, s:I, s:I, s:I, s:o}", "objects",
					     (json_int_t)scrub->objects, "good_bytes",
					     (json_int_t)scrub->good, "unchecked_bytes",
					     (json_int_t)scrub->unchecked, "damaged_bytes",
					     (json_int_t)scrub->damaged, "findings", list));
	else
		printf("%" PRIu64 " objects: %" PRIu64 " bytes good, %" PRIu64 " %s, %" PRIu64
		       " damaged\n",
		       scrub->objects, scrub->good, scrub->unchecked,
		       scrub->seal ? "sealed" : "without a checksum", scrub->damaged);
}

static int run(struct scrub *scrub)
{
	const struct weftctl_survey *survey = &scrub->admin.survey;
	bool failed = false, found = false;

	for (size_t i = 0; i < survey->nr_targets; i++) {
		uint32_t target = survey->targets[i].entry.target;

		if (WEFT_TARGET_KIND(target) != WEFT_OST ||
		    (scrub->only != WEFT_ANY_INDEX && scrub->only != WEFT_TARGET_INDEX(target)))
			continue;
		found = true;
		failed |= !!weftctl_walk_objects(&scrub->admin, target, scrub_object, scrub);
	}
	if (!found && scrub->only != WEFT_ANY_INDEX)
		return weft_fail(WEFT_EXIT_USAGE, "the filesystem has no OST%llu", scrub->only);
	failed |= !!weftctl_findings_locate(&scrub->admin, &scrub->findings);
	report(scrub);
	return (scrub->findings.count ? EXIT_DAMAGED : 0) | (failed ? EXIT_UNFINISHED : 0);
}

int weftctl_scrub(int argc, char **argv)
{
	static const struct option options[] = {
		{ "rate", required_argument, NULL, 'R' },
		{ "ost", required_argument, NULL, 'O' },
		{ "seal", no_argument, NULL, 'S' },
		{},
	};
	struct scrub scrub = { .pace.rate = WEFTCTL_DEFAULT_RATE, .only = WEFT_ANY_INDEX };
	int option, status;

	while ((option = weftctl_admin_option(&scrub.admin, argc, argv, options, usage))) {
		if (option == 'R' && weftctl_pace_parse(&scrub.pace, optarg))
			return WEFT_EXIT_USAGE;
		if (option == 'O' && !weft_parse_number(optarg, WEFT_MAX_INDEX, &scrub.only))
			return weft_fail(WEFT_EXIT_USAGE, "--ost '%s': give an OST's index",
					 optarg);
		scrub.seal |= option == 'S';
	}
	if (weftctl_refuse_words(argc, argv))
		return WEFT_EXIT_USAGE;
	status = weftctl_admin_open(&scrub.admin);
	status = status == EXIT_FAILURE ? EXIT_UNFINISHED : status ?: run(&scrub);
	weftctl_findings_free(&scrub.findings);
	weftctl_admin_close(&scrub.admin);
	return status;
}
