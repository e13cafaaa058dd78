# SPDX-License-Identifier: GPL-2.0-or-later
PROGRAMS += weft
weft.sources := $(wildcard utils/weft/*.c)
weft.libraries := output
weft.packages := mount
weft.install := $(BINDIR)
