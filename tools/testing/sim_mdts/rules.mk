# SPDX-License-Identifier: GPL-2.0-or-later

mdts_simulation_test.sources := tools/testing/servers/memory_store.c tools/testing/servers/seeds.c \
	$(wildcard tools/testing/sim_mdts/*.c)
mdts_simulation_test.libraries := mdt
