# `make fuzz` gives the settings to libFuzzer, which needs clang. The corpus grows from run to run.
# An input that fails is saved beside it; to repeat it, give that file to $(FUZZ_BUILD)/settings.

FUZZ_CC      ?= clang
FUZZ_SECONDS ?= 120
FUZZ_BUILD   := $(BUILD)/fuzz

.PHONY: fuzz

$(BUILD)/settings: $(call objects,tests/fuzz/settings.c tests/support/settings_invariants.c) \
                   $(CONFIG_OBJECTS) $(call objects,policy/rules.c)
	$(CC) $(TS_LDFLAGS) $^ $(INIH) -o $@

# Tracing the comparisons that work out each suggestion would take most of the run.
$(call objects,config/guess.c config/text.c): \
    TS_CFLAGS += $(if $(findstring fuzzer,$(SANITIZE)),-fno-sanitize-coverage=trace-cmp)

fuzz:
	@$(FUZZ_CC) -fsanitize=fuzzer -fsyntax-only -x c /dev/null >/dev/null 2>&1 || { \
	    echo "make fuzz needs clang with libFuzzer (Debian: clang and libclang-rt-dev)." \
	         "FUZZ_CC names another compiler." >&2; exit 1; }
	@$(MAKE) $(PARALLEL) --silent BUILD=$(FUZZ_BUILD) CC="$(FUZZ_CC)" \
	    SANITIZE=fuzzer,address,undefined $(FUZZ_BUILD)/settings
	@mkdir -p $(FUZZ_BUILD)/corpus
	$$(setarch -R true 2>/dev/null && echo setarch -R) $(FUZZ_BUILD)/settings \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=20 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix=$(FUZZ_BUILD)/ \
	    $(FUZZ_BUILD)/corpus config/examples tests/fuzz/seeds
