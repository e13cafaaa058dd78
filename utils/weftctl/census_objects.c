// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/census_objects.h"

#include <stdlib.h>
#include <weft/layout.h>
#include <weft/wire_mdt.h>

struct weftctl_object {
	struct weft_object_id id;
	uint32_t ost;
	bool claimed;
};

static int compare(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct weftctl_object, claimed));
}

static int note(void *context, uint32_t ost, const struct weft_object_id *id)
{
	struct weftctl_objects *objects = context;

	*weftctl_append(&objects->listed, &objects->nr_listed) =
		(struct weftctl_object){ *id, ost, false };
	weftctl_progress("listing objects: %zu", objects->nr_listed);
	return 0;
}

int weftctl_objects_list(struct weftctl_objects *objects)
{
	const struct weftctl_survey *survey = &objects->admin->survey;
	int error = 0;

	for (size_t i = 0; !error && i < survey->nr_targets; i++)
		if (WEFT_TARGET_KIND(survey->targets[i].entry.target) == WEFT_OST)
			error = weftctl_walk_objects(
				objects->admin, survey->targets[i].entry.target, note, objects);
	if (objects->nr_listed)
		qsort(objects->listed, objects->nr_listed, sizeof(*objects->listed), compare);
	return error;
}

void weftctl_objects_claim(struct weftctl_objects *objects, uint32_t ost,
			   const struct weft_object_id *id, bool must_exist)
{
	struct weftctl_object key = { *id, ost, false }, *found = NULL;

	if (objects->nr_listed)
		found = bsearch(&key, objects->listed, objects->nr_listed, sizeof(key), compare);
	if (found)
		found->claimed = true;
	else if (must_exist)
		*weftctl_append(&objects->unlisted, &objects->nr_unlisted) = key;
}

void weftctl_objects_claim_layout(struct weftctl_objects *objects, uint64_t ino, const void *layout,
				  size_t size)
{
	struct weft_reader reader = weft_reader(layout, size);
	const struct weft_component *component;

	while ((component = weft_next_component(&reader))) {
		for (size_t i = 0; i < weft_stripes_listed(component); i++) {
			const struct weft_stripe *stripe = &weft_stripes(component)[i];
			struct weft_object_id id = { cpu_to_le64(ino), component->generation,
						     component->id, cpu_to_le16(i) };

			if (component->flags & WEFT_COMPONENT_PLACED)
				weftctl_objects_claim(
					objects, WEFT_TARGET(WEFT_OST, le16_to_cpu(stripe->ost)),
					&id, le16_to_cpu(stripe->flags) & WEFT_STRIPE_EXISTS);
		}
	}
}

/* Returns 1, 0 or an error. */
static int exists(struct weftctl_admin *admin, const struct weftctl_object *object)
{
	struct weft_extent *extent = weftctl_begin(admin, object->ost, WEFT_OP_STAT,
						   WEFT_REC_EXTENT, sizeof(*extent), NULL, 0);
	const struct weft_object_info *info;
	int error;

	extent->object = object->id;
	error = weftctl_call(admin);
	info = error ? NULL : weftctl_answer(admin, WEFT_REC_OBJECT_INFO, sizeof(*info));
	return info ? !!(le32_to_cpu(info->flags) & WEFT_OBJECT_EXISTS) : error ?: -EPROTO;
}

/* Whether its file still has the layout that it had in the snapshot. Returns as above. */
static int is_wanted(struct weftctl_admin *admin, const struct weftctl_object *object)
{
	struct weft_inode_call *call =
		weftctl_begin(admin, weftctl_home(le64_to_cpu(object->id.ino)), WEFT_OP_GET_LAYOUT,
			      WEFT_REC_INODE, sizeof(*call), NULL, 0);
	const struct weft_component *component;
	const struct weft_layout_info *info;
	struct weft_reader layout;
	int error;

	call->ino = object->id.ino;
	error = weftctl_try(admin);
	info = error ? NULL : weftctl_answer(admin, WEFT_REC_LAYOUT_INFO, sizeof(*info));
	if (error == -ESTALE)
		return 0;
	if (!info)
		return weftctl_fail(admin, error ?: -EPROTO);
	layout = weft_reader(weft_record_tail(weft_record_of(info)),
			     weft_record_tail_size(weft_record_of(info)));
	while ((component = weft_next_component(&layout)))
		if (component->generation == object->id.generation &&
		    component->id == object->id.component)
			return 1;
	return 0;
}

static void report(struct weftctl_objects *objects, const struct weftctl_object *object, bool lost)
{
	struct weftctl_finding *finding;
	char name[WEFTCTL_OBJECT_TEXT];

	weftctl_object_name(object->ost, &object->id, name);
	if (lost)
		finding = weftctl_find(objects->findings, "lost-object",
				       le64_to_cpu(object->id.ino), "object %s is missing", name);
	else
		finding = weftctl_find(objects->findings, "stray-object", 0,
				       "object %s belongs to no file", name);
	finding->stage = lost ? WEFTCTL_LOSSES : WEFTCTL_STRAYS;
	finding->mdt = weftctl_home(le64_to_cpu(object->id.ino));
	weftctl_finding_rests_on(finding, objects->admin, finding->mdt);
	finding->ost = object->ost;
	finding->object = object->id;
	finding->repair = (struct weft_repair){ .ino = object->id.ino,
						.verb = cpu_to_le32(WEFT_REPAIR_DROP_OBJECT),
						.component = object->id.component,
						.stripe = object->id.stripe };
}

int weftctl_objects_judge(struct weftctl_objects *objects)
{
	int result = 0;

	for (size_t i = 0; result >= 0 && i < objects->nr_listed; i++) {
		result = objects->listed[i].claimed ? 0 :
						      exists(objects->admin, &objects->listed[i]);
		if (result > 0)
			report(objects, &objects->listed[i], false);
	}
	for (size_t i = 0; result >= 0 && i < objects->nr_unlisted; i++) {
		result = exists(objects->admin, &objects->unlisted[i]);
		if (result)
			continue;
		result = is_wanted(objects->admin, &objects->unlisted[i]);
		if (result > 0)
			report(objects, &objects->unlisted[i], true);
	}
	return result < 0 ? result : 0;
}
