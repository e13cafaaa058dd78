# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += wnet
wnet.sources := $(wildcard lnetlike/user/*.c)
wnet.packages := nettle libisal libibverbs librdmacm
