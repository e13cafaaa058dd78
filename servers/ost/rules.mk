# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += ost
ost.sources := $(wildcard servers/ost/*.c)
ost.libraries := common
ost.packages := libisal liburing
