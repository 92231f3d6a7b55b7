# Tests and linters. Other test makefiles add what they need with `test-programs: <files>`.

TEST_JOBS ?= $(shell nproc)
TEST_LIBS := -lcmocka -ljson-c $(INIH) -ldl -lm

TEST_ARCHIVE := $(BUILD)/tests/libtested.a
CMOCKA_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c tests/preload/test_*.c))

.PHONY: test-programs check test-bench bench-planning test gpu-test-programs test-gpu lint

$(TEST_ARCHIVE): $(POLICY_OBJECTS) $(CONFIG_OBJECTS) $(SHIM_OBJECTS) \
                 $(filter-out %/main.o,$(CLI_OBJECTS)) $(call objects,tests/support/*.c)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) qcs $@ $^

$(CMOCKA_TESTS) $(BUILD)/bench/planning: $(BUILD)/%: $(BUILD)/obj/%.o $(TEST_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(TS_LDFLAGS) $^ $(TEST_LIBS) -o $@

test-programs: product $(CMOCKA_TESTS) $(BUILD)/bench/planning

# One flavour of the build, as BUILD and SANITIZE give it.
check: test-programs
	@TS_BUILD=$(abspath $(BUILD)) TS_SANITIZE=$(SANITIZE) scripts/run-tests.sh $(CMOCKA_TESTS) \
	    --libraries=$(abspath $(BUILD))/emu $(EMU_TESTS)

test-bench: $(BUILD)/libtiershim.so $(BUILD)/tests/bench/liblauncher.so
	TS_BUILD=$(abspath $(BUILD)) PYTHONPATH=bench \
	    python3 -m unittest discover --verbose --start-directory tests/bench

bench-planning: $(BUILD)/bench/planning
	@$<

# A make that was given -j shares its job slots; any other uses every core.
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(TEST_JOBS)) --no-print-directory

# The failures are repeated at the end, which is all that a long log may keep.
test:
	@scripts/install-packages.sh test
	@failed=; export TS_FAILURES=$$(mktemp); trap 'rm -f "$$TS_FAILURES"' EXIT; \
	$(MAKE) $(PARALLEL) check || failed="$$failed plain"; \
	$(MAKE) $(PARALLEL) check BUILD=$(BUILD)/asan SANITIZE=address,undefined || failed="$$failed asan"; \
	$(MAKE) $(PARALLEL) check BUILD=$(BUILD)/tsan SANITIZE=thread || failed="$$failed tsan"; \
	$(MAKE) $(PARALLEL) test-bench || failed="$$failed bench"; \
	if [ -n "$$failed" ]; then cat "$$TS_FAILURES"; echo "make test: failed:$$failed" >&2; exit 1; fi; \
	echo "make test: passed plain, with ASan and UBSan, and with TSan"

# All that tests/gpu/run.sh needs, with the test libraries, so that the build folder can be copied
# to a machine that has a GPU and none of the packages.
.SECONDEXPANSION:
gpu-test-programs: product $$(EMU_TESTS)
	@mkdir -p $(BUILD)/tests/gpu/lib
	@printf '%s\n' $(EMU_TESTS:$(BUILD)/%=%) >$(BUILD)/tests/gpu/driver-tests
	@ldd $(filter $(BUILD)/%,$^) | awk '/lib(cmocka|json-c)/ { print $$3 }' | sort -u | \
	    xargs -r cp -t $(BUILD)/tests/gpu/lib

test-gpu:
	@scripts/install-packages.sh test
	@$(MAKE) $(PARALLEL) gpu-test-programs
	@TS_BUILD=$(abspath $(BUILD)) tests/gpu/run.sh

lint:
	@scripts/install-packages.sh lint
	@TS_BUILD=$(abspath $(BUILD)) scripts/lint.sh

# Name the remedy for a missing library, in place of a compiler error.
$(POLICY_OBJECTS) $(CONFIG_OBJECTS) $(SHIM_OBJECTS) $(HOOK_OBJECTS) $(CLI_OBJECTS): \
    | $(BUILD)/obj/headers-found

$(BUILD)/obj/headers-found:
	@mkdir -p $(@D)
	@$(CC) $(TS_CPPFLAGS) -include ini.h -include uthash.h -include json-c/json.h \
	    -E -x c /dev/null >/dev/null 2>&1 || { \
	    echo "tiershim needs a C compiler, inih, uthash and json-c." \
	         "To install them: scripts/install-packages.sh build" >&2; exit 1; }
	@touch $@
