# SPDX-License-Identifier: GPL-2.0-or-later

PROGRAMS += weftctl
weftctl.sources := $(wildcard utils/weftctl/*.c)
weftctl.libraries := targets text
weftctl.packages := jansson libnl-genl-3.0 smartcols uuid
weftctl.install := $(SBINDIR)
