# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += mgt
mgt.sources := $(wildcard servers/mgt/*.c)
mgt.libraries := common dump etcd
mgt.ldflags := -lrocksdb
