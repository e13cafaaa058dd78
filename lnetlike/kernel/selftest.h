/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef WNET_SELFTEST_H
#define WNET_SELFTEST_H

#include <weft/selftest.h>

#include "wnet.h"

/* Runs @load over a new peer with the addresses, realm and key of @config. Waits killably. */
int wnet_selftest(struct wnet_peer_config config, const struct wnet_load *load,
		  struct wnet_tally *tally);

#endif
