# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += common
common.sources := $(wildcard servers/common/*.c)
common.libraries := wnet
common.packages := nettle libsodium
