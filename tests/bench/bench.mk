# The job that tests of bench/hook_cost.py run. Its GOT is read-only, as in most distributions.

$(BUILD)/tests/bench/liblauncher.so: $(call objects,tests/bench/launcher.c tests/programs/common/gpu.c) \
                                     $(BUILD)/tests/programs/framework/libc10_cuda.so \
                                     $(BUILD)/emu/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) -shared $(TS_LDFLAGS) -Wl,-z,relro,-z,now,-rpath,'$$ORIGIN/../programs/framework' $^ -o $@
