/* Hands the chunks of a compression that the library lacks to the caller's decoder. */
#include "base/view.h"
#include "cpu/chunks/decoders.h"

static wpx_status ask(const wpx_read_options *options, const file_page *page,
                      wpx_foreign_chunk *chunk, wpx_error *error)
{
    const unknown_setup *setup = page->setup;
    chunk->compression = setup->compression;
    for (size_t i = 0; i < COUNT_OF(chunk->parameters); i++)
        chunk->parameters[i] = setup->parameters[i];
    chunk->struct_size = sizeof *chunk;
    wpx_error fault;
    error_clear(&fault);
    wpx_status status = options && options->decode_chunk
                            ? options->decode_chunk(options->user, chunk, &fault)
                            : WPX_ERROR_UNSUPPORTED;
    fault.message[sizeof fault.message - 1] = '\0';
    const char *joint = fault.message[0] ? ": " : "";
    if (status == WPX_OK)
        return WPX_OK;
    if (status == WPX_ERROR_UNSUPPORTED)
        return FAIL(error, status, "%s%s%.300s", setup->refusal, joint, fault.message);
    return FAIL(error, status == WPX_ERROR_MEMORY ? status : WPX_ERROR_CORRUPT,
                "its %s data cannot be decoded%s%.300s", page->compression, joint, fault.message);
}

wpx_status check_unknown(const wpx_read_options *options, const file_page *page, wpx_error *error)
{
    return ask(options, page, &(wpx_foreign_chunk){0}, error);
}

wpx_status decode_unknown(const cpu_chunk *chunk, wpx_error *error)
{
    const file_page *page = chunk->page;
    int64_t size = (int64_t)dtype_size(page->dtype);
    wpx_foreign_chunk asked = {
        .data = chunk->input,
        .size = chunk->input_bytes,
        .height =
            page->tiled ? (int64_t)page->chunk_height * page->chunk_depth : (int64_t)chunk->rows,
        .width = page->chunk_width,
        .pixels = {.data = chunk->output,
                   .device = {WPX_DEVICE_CPU},
                   .dtype = page->dtype,
                   .ndim = 3,
                   .shape = {(int64_t)chunk->rows, (int64_t)chunk->columns, page->samples},
                   .strides = {(int64_t)page_row_bytes(page), size * page->samples, size}}};
    return ask(chunk->options, page, &asked, error);
}
