/* One reading call: what it was asked, and what its stages share. */
#ifndef WPX_RUN_CALL_H
#define WPX_RUN_CALL_H

#include "base/io_pool.h"
#include "run/batch.h"

enum { GATE_STREAM, GATE_OUT, GATE_COUNT };

/* The work that a stream held, which may still be writing sources. */
typedef struct source_gate {
    gpu_context *gpu;
    void *stream, *event;
    struct source_gate *next;
} source_gate;

/* What is known about the images in a stack. */
typedef struct stack_state {
    size_t reviewed;     /* the images before this one have been looked at */
    bool proven;         /* a sound image has its shape */
    bool holds_salvaged; /* damaged images have been read into it */
} stack_state;

typedef struct read_call {
    const wpx_source *sources;
    size_t count;
    size_t *order; /* owned: the indices in the order in which they are read; NULL if ascending */
    gpu_context *gpu; /* NULL on the CPU */
    /* Events for the caller's queued work, behind which results are written; or NULL. */
    void *gates[GATE_COUNT];
    gpu_context *source_gpu; /* that holds the first source in GPU memory, or NULL */
    source_gate *source_gates;
    const struct gathered *headers; /* of the sources on that GPU that are being opened */
    wpx_batch *batch;
    stack_state stack;
    const batch_item *starved; /* the first image that got no memory, though not for its own size */
    _Atomic(struct shared_files *) shared_files;
    bool any_remote, any_open_file;
    bool is_trial;               /* its errors do not name the source */
    size_t finished;             /* images; only the calling thread counts */
    atomic_size_t first_failed;  /* the lowest index that has failed, or SIZE_MAX */
    atomic_bool abandoned;       /* steps that have not begun do nothing */
    watch waiting;               /* for servers, pipes and other calls */
    watch *outer;                /* of the call that made this one, as a conversion does */
    atomic_size_t fetched_bytes; /* of the remote files that are decoded whole */
    read_request request;
} read_call;

static inline bool call_any_failed(const read_call *call)
{
    return call->first_failed != SIZE_MAX;
}

/* Checks the options, starts the device and notes what the caller's streams hold. `sources` are of
 * our own size. If this succeeds, call_end must follow. */
wpx_status call_begin(read_call *call, const wpx_source *sources, size_t count, bool single,
                      const wpx_read_options *options, wpx_error *error);

/* Likewise, to read one source on the device of `outer` into memory of our own. */
wpx_status call_begin_trial(read_call *call, const read_call *outer, const read_request *request,
                            const wpx_source *source, wpx_error *error);

/* Notes anew what options.stream holds. */
wpx_status call_mark_stream(read_call *call, wpx_error *error);

/* Both wait on this thread. */
wpx_status call_await_sources(const read_call *call, wpx_error *error);
wpx_status call_await_gates(const read_call *call, wpx_error *error);

/* Makes one of our streams wait for the gates. The context must be current. */
wpx_status call_follow_gates(const read_call *call, void *stream, wpx_error *error);

/* For a pass outside the waves: has `queue` put its work on a stream behind the gates, with `bytes`
 * of GPU memory for its jobs, and waits for it. */
typedef wpx_status queue_function(void *context, uint8_t *memory, void *stream, wpx_error *error);
wpx_status call_run_on_gpu(const read_call *call, size_t bytes, queue_function *queue,
                           void *context, wpx_error *error);

/* On the calling thread. Fails if the caller cancels. */
wpx_status call_report_progress(const read_call *call, wpx_error *error);

/* Lets the caller cancel while this thread waits. Give the result to watch_swap
 * before the call ends. */
watch *call_watch(read_call *call);

/* Both put the source's name into `error`, and keep it. Any thread may call them. */
void call_fail(read_call *call, size_t index, wpx_error *error);
void call_warn(read_call *call, size_t index, wpx_error *error);

/* Of the finished images from `first` to `end`, fails those of open files that have been written
 * to, whatever they gave. */
void call_check_open_files(read_call *call, size_t first, size_t end);

void call_end(read_call *call);

#endif
