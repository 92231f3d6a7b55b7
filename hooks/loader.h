/* Finding a function of the C library's without dlsym or dlvsym, since both are ours. */
#ifndef TS_HOOKS_LOADER_H
#define TS_HOOKS_LOADER_H

typedef void *ts_dlvsym_fn(void *handle, const char *name, const char *version);

/* The dlvsym that ours hides. Works before any constructor has run. */
ts_dlvsym_fn *ts_real_dlvsym(void);

#endif
