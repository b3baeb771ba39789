/* Reads in two rounds: the sources are decoded once, and each view then takes its own steps. */
#ifndef WPX_RUN_DECODED_VIEWS_H
#define WPX_RUN_DECODED_VIEWS_H

#include "run/call.h"

/* Makes a batch for each of the calls, which have begun and are of the same files. A lone call that
 * needs no second round is read in one. Ends the calls, whatever it returns. */
wpx_status views_read(read_call *calls, size_t view_count, wpx_batch **batches, wpx_error *error);

#endif
