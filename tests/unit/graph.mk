# The hooks for graphs read back what they were given, so below them is the emulated device. An
# RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH.
$(BUILD)/tests/unit/test_hooks_graph: $(call objects,$(addprefix tests/programs/common/,blend.c gpu.c graph.c)) \
                                      $(BUILD)/emu/libcuda.so.1
$(BUILD)/tests/unit/test_hooks_graph: private TEST_LIBS += \
    -rdynamic -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../../emu'
