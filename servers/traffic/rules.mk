# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += traffic
traffic.sources := $(wildcard servers/traffic/*.c)
traffic.libraries := common
