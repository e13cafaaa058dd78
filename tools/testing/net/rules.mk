# SPDX-License-Identifier: GPL-2.0-or-later

LIBRARIES += wnetscript
wnetscript.sources := tools/testing/net/script.c
wnetscript.libraries := wnet

PROGRAMS += wnet_script
wnet_script.sources := tools/testing/net/wnet_script.c
wnet_script.libraries := wnetscript

wnet_link_test.libraries := wnetscript
wnet_stranger_test.libraries := wnetscript
wnet_text_test.libraries := wnet
