# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += targets
targets.libraries := mdt mgt ost

PROGRAMS += weftd
weftd.sources := $(wildcard servers/weftd*.c)
weftd.libraries := replica targets traffic text
weftd.packages := libmicrohttpd libsystemd
weftd.install := $(SBINDIR)
