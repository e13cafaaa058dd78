// SPDX-License-Identifier: GPL-2.0-or-later
#include <net/sock.h>

static_assert(sizeof(!((struct sock *)NULL)->sk_use_task_frag));
