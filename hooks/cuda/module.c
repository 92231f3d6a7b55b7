/* Code and arrays: device memory that only the driver holds, for which ours makes room. */
#include "hooks/cuda/hook.h"
#include "hooks/cuda/layout.h"

#define NEEDS_ROOM_HOOK(name, parameters, arguments)                       \
    TS_CUDA_HOOK(name, parameters, arguments)                              \
    {                                                                      \
        struct ts_origin origin;                                           \
        CUresult result = real arguments;                                  \
        if (result != CUDA_ERROR_OUT_OF_MEMORY || !ts_cuda_enter(&origin)) \
            return result;                                                 \
        if (ts_make_room(&origin, 0))                                      \
            result = TS_CUDA_RETRY(&origin, 0, real arguments);            \
        ts_leave();                                                        \
        return result;                                                     \
    }

#define LIBRARY_LOAD_HOOK(name, source_type)                                              \
    NEEDS_ROOM_HOOK(name,                                                                 \
                    (CUlibrary * library, source_type source, CUjit_option * jit_options, \
                     void **jit_values, unsigned jit_count, CUlibraryOption *options,     \
                     void **values, unsigned count),                                      \
                    (library, source, jit_options, jit_values, jit_count, options, values, count))

NEEDS_ROOM_HOOK(cuModuleLoad, (CUmodule * module, const char *path), (module, path))
NEEDS_ROOM_HOOK(cuModuleLoadData, (CUmodule * module, const void *image), (module, image))
NEEDS_ROOM_HOOK(cuModuleLoadFatBinary, (CUmodule * module, const void *image), (module, image))
NEEDS_ROOM_HOOK(cuModuleLoadDataEx,
                (CUmodule * module, const void *image, unsigned count, CUjit_option *options,
                 void **values),
                (module, image, count, options, values))
LIBRARY_LOAD_HOOK(cuLibraryLoadData, const void *)
LIBRARY_LOAD_HOOK(cuLibraryLoadFromFile, const char *)

/* With lazy loading, code reaches the device in these. */
NEEDS_ROOM_HOOK(cuModuleGetFunction, (CUfunction * function, CUmodule module, const char *name),
                (function, module, name))
NEEDS_ROOM_HOOK(cuLibraryGetModule, (CUmodule * module, CUlibrary library), (module, library))
NEEDS_ROOM_HOOK(cuKernelGetFunction, (CUfunction * function, CUkernel kernel), (function, kernel))
NEEDS_ROOM_HOOK(cuFuncLoad, (CUfunction function), (function))

NEEDS_ROOM_HOOK(cuArrayCreate_v2, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR *shape),
                (array, shape))
NEEDS_ROOM_HOOK(cuArray3DCreate_v2, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape),
                (array, shape))
NEEDS_ROOM_HOOK(cuMipmappedArrayCreate,
                (CUmipmappedArray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels),
                (array, shape, levels))

TS_CUDA_HOOK(cuModuleUnload, (CUmodule module), (module))
{
    ts_cuda_forget_layouts();
    return real(module);
}

TS_CUDA_HOOK(cuLibraryUnload, (CUlibrary library), (library))
{
    ts_cuda_forget_layouts();
    return real(library);
}
