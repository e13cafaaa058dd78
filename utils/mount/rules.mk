# SPDX-License-Identifier: GPL-2.0-or-later
PROGRAMS += mount.weft
mount.weft.sources := $(wildcard utils/mount/*.c)
mount.weft.libraries := text wnet
mount.weft.packages := libkmod mount
mount.weft.install := $(MOUNTDIR)
