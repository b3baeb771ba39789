/* A file that gets its name only when it is complete. */
#ifndef WPX_SOURCE_SINK_H
#define WPX_SOURCE_SINK_H

#include "warpix.h"

typedef struct file_sink file_sink;

/* Starts a file. The errors of all functions here are WPX_ERROR_SOURCE, and name the path. */
wpx_status sink_open(const char *path, file_sink **sink, wpx_error *error);

/* Threads may call these two functions side by side. */
wpx_status sink_write(file_sink *sink, uint64_t offset, const void *data, size_t size,
                      wpx_error *error);
wpx_status sink_read(file_sink *sink, uint64_t offset, void *to, size_t size, wpx_error *error);

/* Whether the bytes go to a device or a pipe, and so only when they are complete. */
bool sink_is_stream(const file_sink *sink);
/* For any other sink: sink_show gives the file its name while it is still being written, and does
 * nothing the next time. sink_cut shortens the file. */
wpx_status sink_show(file_sink *sink, wpx_error *error);
wpx_status sink_cut(file_sink *sink, uint64_t size, wpx_error *error);

/* sink_publish gives the file its name. sink_discard drops the file unless it has been shown,
 * and accepts NULL. Both free the sink. */
wpx_status sink_publish(file_sink *sink, wpx_error *error);
void sink_discard(file_sink *sink);

#endif
