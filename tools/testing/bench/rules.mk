# SPDX-License-Identifier: GPL-2.0-or-later

PROGRAMS += fsload
fsload.sources := tools/testing/bench/fsload.c
