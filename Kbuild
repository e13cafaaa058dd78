# SPDX-License-Identifier: GPL-2.0-or-later

subdir-ccflags-y := -I$(src)/include -I$(src)

obj-m += $(patsubst $(src)/%Kbuild,%,$(wildcard $(src)/lnetlike/kernel/Kbuild $(src)/kmod/Kbuild))
