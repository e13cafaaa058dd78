# SPDX-License-Identifier: GPL-2.0-or-later

PROGRAMS += fsload
fsload.sources := tools/testing/bench/fsload.c

PROGRAMS += mdtload
mdtload.sources := tools/testing/bench/mdtload.c
mdtload.libraries := mdt

PROGRAMS += ostload
ostload.sources := tools/testing/bench/ostload.c
ostload.libraries := common
