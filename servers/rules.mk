# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += targets
targets.libraries := mgt ost $(if $(wildcard servers/mdt/rules.mk),mdt)
targets.ldflags := $(if $(wildcard servers/mdt/rules.mk),,-Xlinker --defsym=weft_mdt_ops=weft_ost_ops)

PROGRAMS += weftd
weftd.sources := $(wildcard servers/weftd*.c)
weftd.libraries := targets
weftd.install := $(SBINDIR)
