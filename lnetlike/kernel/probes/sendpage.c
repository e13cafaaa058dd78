// SPDX-License-Identifier: GPL-2.0-or-later
#include <linux/net.h>

static_assert(sizeof(kernel_sendpage(NULL, NULL, 0, 0, 0)));
