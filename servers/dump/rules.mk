# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += dump
dump.sources := $(wildcard servers/dump/*.c)
dump.libraries := common
dump.ldflags := -lrocksdb
