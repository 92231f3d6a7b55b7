# The model program, which tests/preload/test_model.c runs briefly and `make soak` at length.

MODEL := $(BUILD)/tests/programs/model

SOAK_MINUTES ?= 30
SOAK_SEED    ?= 1

.PHONY: soak

test-programs: $(MODEL)

$(MODEL): $(call objects,tests/model/*.c) $(PROGRAM_ARCHIVE) $(FRAMEWORK)/libc10.so $(EMU_CUDA)
	$(CC) $(TS_LDFLAGS) -rdynamic -Wl,-rpath,'$$ORIGIN/framework' $^ -ldl -o $@

soak:
	@scripts/install-packages.sh build
	@$(MAKE) $(PARALLEL) --silent product $(MODEL)
	@scripts/soak.sh $(BUILD) $(SOAK_MINUTES) $(SOAK_SEED)
