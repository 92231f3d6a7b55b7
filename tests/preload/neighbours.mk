# Other preloads, for tests/preload/test_interposition.c. As with a vendor's, no sanitizer is in
# them, and the optimiser turns their last calls into jumps.

NEIGHBOURS := $(patsubst tests/preload/neighbours/%.c,$(BUILD)/tests/interpose/libneighbour-%.so, \
                         $(wildcard tests/preload/neighbours/*.c))

$(NEIGHBOURS): $(BUILD)/tests/interpose/libneighbour-%.so: tests/preload/neighbours/%.c \
                                                           tests/preload/neighbours/neighbour.h
	@mkdir -p $(@D)
	$(CC) -shared $(TS_CPPFLAGS) $(filter-out -fsanitize%,$(TS_CFLAGS)) -O2 $< -ldl -o $@

interpose-programs: $(NEIGHBOURS)
