# SPDX-License-Identifier: GPL-2.0-or-later

PROGRAMS += weftctl
weftctl.sources := $(wildcard utils/weftctl/*.c)
weftctl.libraries := targets output
weftctl.packages := libkmod libnl-genl-3.0 uuid
weftctl.install := $(SBINDIR)

balance_test.sources := utils/weftctl/balance.c
balance_test.libraries := targets
