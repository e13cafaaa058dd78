# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += etcd
etcd.sources := $(wildcard servers/etcd/*.c)
etcd.libraries := common
etcd.packages := jansson libcurl nettle
