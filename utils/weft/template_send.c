// SPDX-License-Identifier: GPL-2.0-or-later
#include <errno.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <weft/ioctl.h>

#include "utils/common/text.h"
#include "utils/weft/pools.h"
#include "utils/weft/template.h"

int weft_template_send(struct weft_template *template, int fd, const char *path,
		       unsigned long command)
{
	struct weft_ioc_layout request = { .buffer = (uintptr_t) template->bytes,
					   .size = template->writer.used };
	struct weft_reader reader = weft_reader(template->bytes, request.size);

	for (unsigned int i = 0; i < template->nr_components; i++) {
		struct weft_component *component =
			(struct weft_component *)weft_next_component(&reader);

		if (template->pools[i] && weft_pool_id(fd, template->pools[i], &component->pool))
			return -1;
	}
	if (!ioctl(fd, command, &request))
		return 0;
	switch (errno) {
	case EEXIST:
		return weft_complain(
			"%s: the file has held data, so its layout is fixed; see weft migrate",
			path);
	case ENODEV:
		return weft_complain(
			"%s: the layout names an OST that the filesystem does not have, that is being drained, or that is not in the pool",
			path);
	case EPERM:
		return weft_complain("%s: only its owner can set its layout", path);
	default:
		return weft_complain("%s: cannot set the layout: %m", path);
	}
}
