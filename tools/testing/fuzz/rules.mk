# SPDX-License-Identifier: GPL-2.0-or-later

FUZZ := tools/testing/fuzz
FUZZERS := $(addprefix fuzz_,$(notdir $(wildcard $(FUZZ)/corpus/*)))
$(foreach name,$(FUZZERS:fuzz_%=%), \
	$(eval fuzz_$(name).sources := $(FUZZ)/$(name).c $(FUZZ)/fuzz.c $(FUZZ)/records.c))
wrap = $(foreach name,$1,-Xlinker --wrap=$(name))

$(foreach name,mdt mgt weftctl weftd,$(eval fuzz_$(name).sources += $(FUZZ)/settings.c))

fuzz_mdt.sources += tools/testing/servers/memory_store.c
fuzz_mdt.libraries := mdt

fuzz_mgt.sources += tools/testing/servers/socketless.c
fuzz_mgt.libraries := mgt

fuzz_ost.sources += tools/testing/servers/socketless.c
fuzz_ost.libraries := ost
fuzz_ost.ldflags := $(call wrap,fstatfs usleep)

fuzz_follower.sources += tools/testing/servers/socketless.c
fuzz_follower.libraries := replica mdt ost

fuzz_transport.sources += $(FUZZ)/frames.c
fuzz_transport.libraries := wnet
fuzz_transport.ldflags := $(call wrap,wnet_driver_of wnet_now_ms)

fuzz_weftctl.sources += tools/testing/servers/memory_store.c \
	$(filter-out %/main.c,$(wildcard utils/weftctl/*.c))
fuzz_weftctl.libraries = $(weftctl.libraries)
fuzz_weftctl.packages = $(weftctl.packages)
fuzz_weftctl.ldflags := $(call wrap,wnet_node_create wnet_node_stop wnet_node_destroy \
	wnet_peer_create wnet_peer_destroy wnet_call wnet_submit wnet_key_read usleep)

fuzz_weftd.sources += tools/testing/servers/socketless.c \
	$(addprefix servers/weftd_,metrics.c policy.c traffic.c)
fuzz_weftd.libraries := traffic text
fuzz_weftd.packages := libmicrohttpd

fuzz_text.sources += utils/mount/options.c utils/mount/source.c utils/weft/template.c
fuzz_text.libraries := text wnet
fuzz_text.packages := mount
fuzz_text.ldflags := $(call wrap,getaddrinfo)

fuzz_kernel_link.sources += $(FUZZ)/frames.c
fuzz_kernel_link.packages := libisal nettle

# These two include the modules' own sources.
$(foreach variant,san fuzz,$(foreach name,link reply, \
	build/$(variant)/obj/$(FUZZ)/kernel_$(name).o)): | build/shim
%/kernel_link.o %/kernel_reply.o: CPPFLAGS += -Ibuild/shim -Wno-unused-parameter -Wno-sign-compare \
	-Wno-format

# An array that is empty is NULL there, and its end NULL + 0, which only clang objects to.
build/fuzz/obj/utils/%.o: VARIANT += -fno-sanitize=pointer-overflow
