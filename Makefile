# `make` builds the library and the command. See the README for the other targets.

BUILD    ?= build
CFLAGS   ?= -O2 -g
# For example SANITIZE=thread, with a BUILD folder of its own.
SANITIZE ?=
# CI sets this to -Werror.
WERROR   ?=

SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
                                   -fno-omit-frame-pointer)
TS_CPPFLAGS := -I. -D_GNU_SOURCE $(CPPFLAGS)
TS_CFLAGS   := -std=gnu11 -Wall -Wextra $(WERROR) -fPIC -fvisibility=hidden -pthread \
               $(SANITIZE_FLAGS) $(CFLAGS)
TS_LDFLAGS  := -pthread $(SANITIZE_FLAGS) $(LDFLAGS)
INIH        := -l:libinih.a
JSON_C      := -l:libjson-c.a

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(wildcard $(1))))

POLICY_OBJECTS := $(call objects,policy/*.c)
CONFIG_OBJECTS := $(call objects,config/*.c)
SHIM_OBJECTS   := $(call objects,shim/*.c)
PROBE_OBJECTS  := $(call objects,hooks/*/probe*.c)
HOOK_OBJECTS   := $(filter-out $(PROBE_OBJECTS),$(call objects,hooks/*.c hooks/*.S hooks/*/*.[cS]))
CLI_OBJECTS    := $(call objects,cli/*.c cli/*/*.c)

.PHONY: default product all clean
.DELETE_ON_ERROR:
.SECONDARY:

default: product

product: $(BUILD)/libtiershim.so $(BUILD)/tiershim

all: default

include packages/glibc/glibc.mk
include hooks/cudart/cudart.mk

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) $(TS_CFLAGS) -MMD -MP -c $< -o $@

# Saves a jump in each launch and tensor report. Not for all files, as it binds imports at load, when
# an earlier preload's indirect functions, such as a strlen, cannot be resolved yet.
$(call objects,hooks/cuda/launch.c shim/tensors.c): private TS_CFLAGS += -fno-plt

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(CC) $(TS_CPPFLAGS) -MMD -MP -c $< -o $@

# -Bsymbolic-functions: a hook's address must be ours even when another preload has the same name.
$(BUILD)/libtiershim.so: $(HOOK_OBJECTS) $(SHIM_OBJECTS) $(POLICY_OBJECTS) $(CONFIG_OBJECTS) \
                         $(CUDART_SCRIPT)
	$(CC) -shared $(TS_LDFLAGS) -Wl,--exclude-libs,ALL,-Bsymbolic-functions,-z,nodelete \
	    $(if $(SANITIZE),,-z defs) -Wl,-soname,$(@F) $(link_inputs) $(INIH) $(GLIBC_LIBS) -o $@

# An archive, so that the command takes only the parts that it calls, and so no hook. It does call
# dlsym, and wants the C library's.
COMMAND_PARTS := $(BUILD)/obj/command-parts.a
$(COMMAND_PARTS): $(PROBE_OBJECTS) $(filter-out %/dlsym.o %/dlsym_entry.o,$(HOOK_OBJECTS)) \
                  $(SHIM_OBJECTS) $(POLICY_OBJECTS) $(CONFIG_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/tiershim: $(CLI_OBJECTS) $(COMMAND_PARTS)
	$(CC) $(TS_LDFLAGS) $(GLIBC_START) $(link_inputs) $(INIH) $(JSON_C) $(GLIBC_LIBS) -o $@

# The assembler includes these, so the compiler does not list them.
$(BUILD)/obj/cli/report/html.o: cli/report/page.css cli/report/plots.js

clean:
	rm -rf $(BUILD)

include packages/packages.mk
include $(wildcard tests/*.mk tests/*/*.mk examples/*.mk)

# Makefiles set flags, so a change to one outdates these objects, whichever rule compiled them.
$(shell find $(BUILD)/obj -name '*.o' 2>/dev/null): $(MAKEFILE_LIST)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
