# SPDX-License-Identifier: GPL-2.0-or-later

PROGRAMS += weftctl
weftctl.sources := $(wildcard utils/weftctl/*.c)
weftctl.libraries := targets
weftctl.packages := jansson uuid
weftctl.install := $(SBINDIR)
