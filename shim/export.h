/* Between the records of exported blocks and the thread that serves them. Call without the lock. */
#ifndef TS_SHIM_EXPORT_H
#define TS_SHIM_EXPORT_H

#include "shim/ipc_protocol.h"

/* Starts the thread and its socket unless they are running, and gives the socket's name. Returns 0
 * or an errno value. */
int ts_server_start(uint64_t *name);

/* The caller closes the descriptors. */
void ts_export_answer(const struct ts_ipc_request *request, struct ts_ipc_reply *reply,
                      struct ts_descriptors *descriptors);

#endif
