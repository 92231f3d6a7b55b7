/* What an importer and an exporter say to each other. A connection carries one request and its
 * reply, so that neither keeps any state for the other. */
#ifndef TS_SHIM_IPC_PROTOCOL_H
#define TS_SHIM_IPC_PROTOCOL_H

#include "shim/channel.h"
#include "shim/ipc.h"

#define TS_IPC_VERSION 1

struct ts_ipc_request {
    uint64_t version;
    struct ts_token token;
    uint64_t first_piece;
};

enum ts_ipc_verdict { TS_IPC_GRANTED, TS_IPC_NO_SUCH_BLOCK, TS_IPC_OTHER_VERSION, TS_IPC_FAILED };

/* Comes with a descriptor for each of the pieces from first_piece on, at least one. */
struct ts_ipc_reply {
    uint64_t verdict;
    uint64_t bytes;        /* as the program asked for them */
    uint64_t mapped_bytes; /* of all pieces, which follow one another */
    uint64_t piece_bytes[TS_CHANNEL_BATCH];
};

#endif
