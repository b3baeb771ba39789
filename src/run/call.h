/* One reading call: what it was asked, and what its stages share. */
#ifndef WPX_RUN_CALL_H
#define WPX_RUN_CALL_H

#include <pthread.h>

#include "base/io_pool.h"
#include "run/batch.h"

enum { GATE_STREAM, GATE_OUT, GATE_COUNT };

/* An event behind the work that a caller's stream held, which may still be writing sources. */
typedef struct source_gate {
    gpu_context *gpu;
    void *stream, *event;
    struct source_gate *next;
} source_gate;

/* What is known about the images in a stack. */
typedef struct stack_state {
    size_t reviewed;     /* the images before this one have been looked at */
    bool proven;         /* a sound image has the stack's shape */
    bool holds_salvaged; /* damaged images have been read into the stack */
    size_t lacking;      /* how many images have failed for lack of memory */
    /* The latest sound image for whose stack there was no memory, or NULL; and its shape. */
    const batch_item *unplaced;
    wpx_view unplaced_slot;
} stack_state;

typedef struct read_call {
    const wpx_source *sources;
    size_t count;
    size_t *order; /* owned: the indices in the order in which they are read; NULL if ascending */
    gpu_context *gpu; /* NULL on the CPU */
    /* The gates: events behind the caller's queued work, which results must wait for; or NULL. */
    void *gates[GATE_COUNT];
    gpu_context *source_gpu; /* the GPU of the first source in GPU memory, or NULL */
    source_gate *source_gates;
    /* The headers of the sources on source_gpu that are being opened. */
    const struct gathered *headers;
    wpx_batch *batch;
    stack_state stack;
    const batch_item *starved; /* the first image that got no memory, though not for its own size */
    _Atomic(struct shared_files *) shared_files;
    pthread_mutex_t sharing; /* guards the making of that table, and its files */
    pthread_cond_t led;      /* a source has ended its shared_files_lead */
    struct file_loan *loans; /* the remembered files that the call uses */
    bool any_remote, any_open_file;
    bool any_transformed; /* a source has a step that only decoded pixels can take */
    /* If this is set, the sources have been decoded, and only their steps are left. */
    const struct decoded_images *decoded;
    bool is_trial;              /* a trial's errors do not name the source */
    size_t finished;            /* how many images are done; only the calling thread counts */
    atomic_size_t first_failed; /* the lowest index that has failed, or SIZE_MAX */
    atomic_bool abandoned;      /* steps that have not begun do nothing */
    watch waiting;              /* cancels waits for servers, pipes and other calls */
    /* The watch of the call that made this one, as a conversion does. */
    watch *outer;
    const watch *parent; /* of the call that this one decodes for, which another thread may stop */
    atomic_size_t fetched_bytes; /* the total size of the remote files that are decoded whole */
    atomic_size_t hybrid_bytes;  /* the total size of the images that take the route hybrid */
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

/* Begins a call that reads one source on the device of `outer` into memory of our own. */
wpx_status call_begin_trial(read_call *call, const read_call *outer, const read_request *request,
                            const wpx_source *source, wpx_error *error);

/* Begins a call that decodes `sources` for `outer`, on its device and into memory of our own. */
wpx_status call_begin_decoding(read_call *call, const read_call *outer, const wpx_source *sources,
                               wpx_error *error);

/* Renews the gate behind the work that options.stream holds. */
wpx_status call_mark_stream(read_call *call, wpx_error *error);

/* These two block the thread until the sources' events, or the gates, have passed. */
wpx_status call_await_sources(const read_call *call, wpx_error *error);
wpx_status call_await_gates(const read_call *call, wpx_error *error);

/* Makes one of our streams wait for the gates. The context must be current. */
wpx_status call_follow_gates(const read_call *call, void *stream, wpx_error *error);

/* Runs a pass outside the waves: has `queue` put its work on a stream behind the gates, with
 * `bytes` of GPU memory for its jobs, and waits for it. */
typedef wpx_status queue_function(void *context, uint8_t *memory, void *stream, wpx_error *error);
wpx_status call_run_on_gpu(const read_call *call, size_t bytes, queue_function *queue,
                           void *context, wpx_error *error);

/* Calls the progress callback, and fails if the caller cancels. Only the calling thread may call
 * it. */
wpx_status call_report_progress(const read_call *call, wpx_error *error);

/* Lets the caller cancel while this thread waits. Give the result to watch_swap
 * before the call ends. */
watch *call_watch(read_call *call);

/* These two put the source's name into `error`, and keep it as the image's error or warning. Any
 * thread may call them. */
void call_fail(read_call *call, size_t index, wpx_error *error);
void call_warn(read_call *call, size_t index, wpx_error *error);

/* Gives the image the error or warning that it has in another batch. */
void call_inherit(read_call *call, size_t index, const batch_item *item);

/* Like call_warn, for what a strict read allows too. A warning of damage takes its place. */
void call_remark(read_call *call, size_t index, wpx_error *error);

/* Fails the finished images from `first` to `end` whose open files have been written to, whatever
 * result they gave. */
void call_check_open_files(read_call *call, size_t first, size_t end);
/* The same for all images, and their remembered files. */
void call_check_loans(read_call *call);

void call_end(read_call *call);

#endif
