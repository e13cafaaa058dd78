# SPDX-License-Identifier: GPL-2.0-or-later

PROGRAMS += rig-agent on
rig-agent.sources := tools/testing/rig/agent.c tools/testing/rig/link.c
on.sources := tools/testing/rig/on.c tools/testing/rig/link.c

build/boot/%/initramfs: tools/testing/rig/make-boot tools/testing/rig/init
	$(call say,BOOT)
	$(Q)$< $(KDIR:/build=) $(KVER) $(@D)
