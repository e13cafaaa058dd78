# SPDX-License-Identifier: GPL-2.0-or-later
PROGRAMS += weft-model
weft-model.sources := $(wildcard tools/testing/model/*.c)
