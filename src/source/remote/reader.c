#include "source/remote/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/io_pool.h"
#include "base/sizes.h"

/* One call of `open` or `read`. It owns all that the callback sees, and so may outlast its maker.
 */
typedef struct question {
    wpx_reader reader, opened;
    size_t offset, size;
    bool answered;
    wpx_error error;
    char data[]; /* the bytes that are read, or the name of the file beside */
} question;

static wpx_status check(const wpx_reader *reader, wpx_error *error)
{
    if ((reader->read || reader->open) && reader->size <= INT64_MAX &&
        !reader->retain == !reader->release)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_ARGUMENT,
                "the reader needs its struct_size, a read function and a size below 2^63; retain "
                "and release go together");
}

wpx_status reader_adopt(const wpx_reader *theirs, wpx_reader *own, wpx_error *error)
{
    wpx_reader known = {0};
    if (theirs->struct_size >= offsetof(wpx_reader, retain))
        memcpy(&known, theirs, min_size(theirs->struct_size, sizeof known));
    TRY(check(&known, error));
    if (known.retain)
        known.retain(known.user);
    *own = known;
    return WPX_OK;
}

void reader_release(wpx_reader *own)
{
    if (own->release)
        own->release(own->user);
    *own = (wpx_reader){0};
}

static wpx_status pass_on(wpx_error *cause, const char *otherwise, wpx_error *error)
{
    cause->status = WPX_ERROR_SOURCE;
    cause->message[sizeof cause->message - 1] = '\0';
    if (!*cause->message)
        memcpy(cause->message, otherwise, strlen(otherwise) + 1);
    return error_copy(error, cause);
}

static question *question_make(const wpx_reader *reader, size_t size)
{
    question *made = malloc(sizeof *made + size);
    if (!made)
        return NULL;
    *made = (question){.reader = *reader, .size = size};
    if (reader->retain)
        reader->retain(reader->user);
    return made;
}

static void question_free(void *context)
{
    question *asked = context;
    reader_release(&asked->opened);
    reader_release(&asked->reader);
    free(asked);
}

static void run_open(void *context)
{
    question *asked = context;
    wpx_reader opened = WPX_INIT(wpx_reader);
    asked->answered = asked->reader.open(asked->reader.user, asked->size ? asked->data : NULL,
                                         &opened, &asked->error);
    if (asked->answered)
        asked->opened = opened;
}

static void run_read(void *context)
{
    question *asked = context;
    asked->answered = asked->reader.read(asked->reader.user, asked->offset, asked->size,
                                         asked->data, &asked->error);
}

wpx_status reader_open(const wpx_reader *own, const char *beside, wpx_reader *opened,
                       wpx_error *error)
{
    if (!own->open)
        return reader_adopt(own, opened, error);
    if (watch_stopped())
        return watch_fail(error);
    question *asked = question_make(own, beside ? strlen(beside) + 1 : 0);
    if (!asked)
        return FAIL_MEMORY(error);
    if (beside)
        memcpy(asked->data, beside, asked->size);
    if (!own->retain)
        run_open(asked);
    else if (!watch_run(run_open, question_free, asked))
        return watch_fail(error);
    asked->opened.open = NULL; /* so that it must have `read` */
    wpx_status status = asked->answered ? reader_adopt(&asked->opened, opened, error)
                                        : pass_on(&asked->error, "the open callback failed", error);
    question_free(asked);
    return status;
}

wpx_status reader_read(const wpx_reader *own, size_t offset, size_t size, void *to,
                       wpx_error *error)
{
    static const char silent[] = "the read callback failed";
    if (watch_stopped())
        return watch_fail(error);
    if (!own->retain) {
        wpx_error cause = {0};
        return own->read(own->user, offset, size, to, &cause) ? WPX_OK
                                                              : pass_on(&cause, silent, error);
    }
    question *asked = question_make(own, size);
    if (!asked)
        return FAIL_MEMORY(error);
    asked->offset = offset;
    if (!watch_run(run_read, question_free, asked))
        return watch_fail(error);
    wpx_status status = asked->answered ? WPX_OK : pass_on(&asked->error, silent, error);
    if (asked->answered)
        memcpy(to, asked->data, size);
    question_free(asked);
    return status;
}
