// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/weftctl/lookup.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <weft/wire_mdt.h>

#include "servers/common/log.h"
#include "utils/weftctl/shards.h"

static int step(struct weftctl_admin *admin, const char *name, size_t size, uint64_t *ino)
{
	const struct weft_result *result;
	const struct weft_state *state;
	struct weft_lookup *lookup;
	uint32_t mdt;
	int error;

	if (size > WEFT_NAME_MAX)
		return -ENAMETOOLONG;
	error = weftctl_find_holder(admin, *ino, name, size, &mdt);
	if (!error && mdt != admin->session_mdt)
		error = weftctl_session_open(admin, mdt);
	if (error)
		return error;
	lookup = weftctl_begin(admin, mdt, WEFT_OP_LOOKUP, WEFT_REC_LOOKUP, sizeof(*lookup), name,
			       size);
	lookup->dir = cpu_to_le64(*ino);
	error = weftctl_try(admin);
	if (error)
		return error;
	result = weftctl_answer(admin, WEFT_REC_RESULT, sizeof(*result));
	state = weftctl_answer(admin, WEFT_REC_STATE, sizeof(*state));
	if (result && result->error)
		return -(int)(le32_to_cpu(result->error) & INT32_MAX);
	/* The name is far. Its home answers GET_STRIPING only for a directory. */
	if (result && result->ino && !state && admin->nr_mdts > 1) {
		*ino = le64_to_cpu(result->ino);
		return weftctl_find_holder(admin, *ino, "", 0, &mdt);
	}
	if (!result || !state || !state->attr.ino)
		return -EPROTO;
	*ino = le64_to_cpu(state->attr.ino);
	return S_ISDIR(le32_to_cpu(state->attr.mode)) ? 0 : -ENOTDIR;
}

/* It takes a session, since the directory may so far exist only in a mount's log. */
int weftctl_lookup_directory(struct weftctl_admin *admin, const char *path, uint64_t *ino)
{
	int error = weftctl_session_open(admin, WEFTCTL_MDT);

	*ino = WEFT_ROOT_INO;
	for (const char *name = path; !error && *name; name += strspn(name, "/")) {
		size_t size = strcspn(name, "/");

		if (size > 1 || (size && *name != '.'))
			error = step(admin, name, size, ino);
		/* The directory has just split. */
		if (error == -EREMOTE)
			error = step(admin, name, size, ino);
		name += size;
	}
	weftctl_session_close(admin);
	if (error == -ENOENT || error == -ENOTDIR || error == -ESTALE)
		return weft_fail(
			EXIT_FAILURE,
			"%s has no directory '%s'; give its path from the filesystem's root, without symbolic links",
			admin->fs.name, path);
	return error ? weft_fail(EXIT_FAILURE, "cannot find '%s': %s", path,
				 weftctl_strerror(error)) :
		       0;
}
