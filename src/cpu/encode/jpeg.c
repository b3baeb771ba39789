#include "cpu/encode/jpeg.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/encode/cut.h"

typedef struct compressor {
    struct jpeg_compress_struct jpeg; /* first, so that callbacks find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr output;
    jmp_buf escape;
    uint8_t *file, *row;
    size_t capacity;
} compressor;

/* The settings have been checked, so only memory can fail. */
static void on_error(j_common_ptr jpeg)
{
    longjmp(((compressor *)jpeg)->escape, 1);
}

static void on_nothing(j_compress_ptr jpeg)
{
    (void)jpeg;
}

static boolean on_output_full(j_compress_ptr jpeg)
{
    compressor *state = (compressor *)jpeg;
    uint8_t *grown = realloc(state->file, 2 * state->capacity);
    if (!grown)
        longjmp(state->escape, 1);
    state->file = grown;
    state->output.next_output_byte = grown + state->capacity;
    state->output.free_in_buffer = state->capacity;
    state->capacity *= 2;
    return TRUE;
}

static void write_rows(compressor *state, const encode_box *box)
{
    size_t samples = box->samples;
    bool plain = box->columns == box->full_columns && box->strides[1] == (int64_t)samples &&
                 (samples == 1 || box->strides[2] == 1);
    for (uint32_t i = 0; i < box->full_rows; i++) {
        uint32_t row = (uint32_t)min_size(i, box->rows - 1);
        JSAMPROW line = plain ? (uint8_t *)box->data + row * box->strides[0] : state->row;
        if (!plain)
            cpu_cut_row(box, (cut_rule){1, 1}, row, line);
        for (size_t j = box->columns * samples; j < box->full_columns * samples; j++)
            line[j] = line[j - samples];
        jpeg_write_scanlines(&state->jpeg, &line, 1);
    }
}

static bool compress(compressor *state, const jpeg_settings *settings, const encode_box *box)
{
    struct jpeg_compress_struct *jpeg = &state->jpeg;
    jpeg->err = jpeg_std_error(&state->errors);
    state->errors.error_exit = on_error;
    if (setjmp(state->escape))
        return false;
    jpeg_create_compress(jpeg);
    jpeg_frame frame = jpeg_frame_of(settings, box->full_rows, box->full_columns, box->samples);
    jpeg->dest = &state->output;
    jpeg->image_height = frame.height;
    jpeg->image_width = frame.width;
    jpeg->input_components = (int)frame.components;
    jpeg->in_color_space = frame.components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, settings->quality, TRUE);
    jpeg->comp_info[0].h_samp_factor = (int)frame.factors >> 4;
    jpeg->comp_info[0].v_samp_factor = (int)frame.factors & 15;
    jpeg->optimize_coding = settings->optimize;
    jpeg->restart_interval = frame.restart_interval;
    jpeg->write_JFIF_header = FALSE;
    jpeg_start_compress(jpeg, TRUE);
    write_rows(state, box);
    jpeg_finish_compress(jpeg);
    return true;
}

wpx_status cpu_jpeg_encode(const jpeg_settings *settings, const encode_box *box, uint8_t **file,
                           size_t *size, wpx_error *error)
{
    size_t preamble = settings->preamble_size;
    size_t room = JPEG_MOST_HEADER_BYTES + box_bytes(box, (cut_rule){1, 1}) / 4;
    compressor state = {.file = malloc(preamble + room),
                        .row = malloc(box_row_bytes(box, (cut_rule){1, 1})),
                        .capacity = preamble + room};
    bool done = state.file && state.row;
    if (done) {
        state.output = (struct jpeg_destination_mgr){state.file + preamble, room, on_nothing,
                                                     on_output_full, on_nothing};
        done = compress(&state, settings, box);
        jpeg_destroy_compress(&state.jpeg);
    }
    free(state.row);
    *file = state.file;
    if (!done)
        return FAIL_MEMORY(error);
    /* The library's start marker moves ahead of the preamble. */
    memmove(state.file, state.file + preamble, 2);
    if (preamble > 0)
        memcpy(state.file + 2, settings->preamble, preamble);
    *size = state.capacity - state.output.free_in_buffer;
    return WPX_OK;
}
