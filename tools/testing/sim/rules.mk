# SPDX-License-Identifier: GPL-2.0-or-later

mdt_simulation_test.sources := tools/testing/servers/memory_store.c tools/testing/servers/seeds.c \
	$(wildcard tools/testing/sim/*.c)
mdt_simulation_test.libraries := mdt
mdt_simulation_test.cflags := -Ibuild/shim

$(patsubst %.c,build/san/obj/%.o,$(mdt_simulation_test.sources) \
	tools/testing/unit/mdt_simulation_test.c): | build/shim
