# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += replica
replica.sources := $(wildcard servers/replica/*.c)
replica.libraries := common
