// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes a weftd whose OSTs answer without a sync, to show that the power drill notices. */
#include "servers/ost/sync.h"

void __wrap_weft_sync_join(struct weft_sync *sync, struct weft_io *waiter);

void __wrap_weft_sync_join(struct weft_sync *sync, struct weft_io *waiter)
{
	(void)sync;
	waiter->error = 0;
	waiter->done(waiter);
}
