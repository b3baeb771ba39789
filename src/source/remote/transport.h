/* The one thread that drives all transfers, and keeps their connections for the next ones. */
#ifndef WPX_SOURCE_REMOTE_TRANSPORT_H
#define WPX_SOURCE_REMOTE_TRANSPORT_H

#include "base/io_pool.h"

typedef struct transfer {
    void *easy;     /* a libcurl handle that is ready to go; NULL if the transport has kept it */
    uint64_t group; /* at most `most` transfers of a group run at once */
    size_t most;
    double timeout;
    double progressed; /* by seconds_now; see transfer_note_bytes */
    int result;        /* libcurl's result code */

    /* The fields from here on are private to the transport. */
    bool running, resolving, cancelled, done;
    pthread_cond_t ended;
    struct transfer *next;
} transfer;

/* The handle's callbacks call this whenever bytes of the reply have come. */
void transfer_note_bytes(transfer *work);

/* Runs a transfer to its end. It fails only if the transfer could not begin or was cancelled. */
wpx_status transport_run(transfer *work, wpx_error *error);

#endif
