#include "cpu/jpeg/decode.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "base/error.h"
#include "base/view.h"
#include "format/jpeg/parse.h"

#define TEXT(value) #value
#define TEXT_OF(macro) TEXT(macro)
#define LIBRARY_NAME "libjpeg-turbo " TEXT_OF(LIBJPEG_TURBO_VERSION)
#define HAS_DEEP_SAMPLES (LIBJPEG_TURBO_VERSION_NUMBER >= 3000000)
#ifdef D_ARITH_CODING_SUPPORTED
#define HAS_ARITHMETIC true
#else
#define HAS_ARITHMETIC false
#endif

/* An arithmetic decoder reads this far past the end of complete data (T.81, D.1.8 and D.2). */
#define ARITHMETIC_LOOKAHEAD 2

/* Which damage gives a warning, and not an error. Each level includes those before it. */
typedef enum jpeg_tolerance {
    TOLERATE_NONE,
    TOLERATE_BAD_DATA,  /* within scans, if the stream is not cut short: what Pillow reads */
    TOLERATE_EARLY_END, /* what tifffile reads of a strip or tile */
    TOLERATE_ALL        /* also damage in the headers of later scans */
} jpeg_tolerance;

typedef struct decoder {
    struct jpeg_decompress_struct jpeg; /* first, so that callbacks find the rest */
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr input;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;

    const image_stream *stream;
    jpeg_tolerance tolerance;
    wpx_error *error; /* holds the first damage, or what ended the decoding */
    bool ran_out;     /* the file ended without an end marker */
    bool rows_done;   /* only the markers after the last row are still being read */
    int zeros_given;  /* after that */
    unsigned scanned; /* a bit for each component that a scan has named */
    size_t sound;     /* the bytes that were read without a fatal error */
} decoder;

static wpx_status check(const image_header *image, wpx_error *error)
{
    const jpeg_header *header = &image->jpeg;
    bool lossless = header->process == JPEG_LOSSLESS;
    if (!HAS_DEEP_SAMPLES && (lossless || header->bits != 8))
        return FAIL(error, WPX_ERROR_UNSUPPORTED,
                    "%s JPEG needs libjpeg-turbo 3, and this build has " LIBRARY_NAME,
                    lossless ? "lossless" : "12-bit");
    if (header->arithmetic && (lossless || !HAS_ARITHMETIC))
        return FAIL(error, WPX_ERROR_UNSUPPORTED, "%s JPEG is not supported by " LIBRARY_NAME,
                    jpeg_process_name(header));
    return WPX_OK;
}

/* libjpeg-turbo crops at whole MCUs, and upsamples otherwise at a crop's edges. */
static void widen(const image_header *image, pixel_box *box)
{
    const jpeg_header *header = &image->jpeg;
    if (header->process == JPEG_LOSSLESS) {
        *box = (pixel_box){0, 0, header->height, header->width};
        return;
    }
    /* Smoothing an incomplete progressive file looks two units to either side. */
    uint32_t mcu = 8 * header->most_across;
    uint32_t margin = (header->process == JPEG_PROGRESSIVE ? 3 : 1) * mcu;
    uint32_t right = (uint32_t)min_size(box->left + box->width + margin, header->width);
    box->left = box->left > margin ? (box->left - margin) / mcu * mcu : 0;
    box->width = right - box->left;
}

void cpu_jpeg_describe(wpx_system_info *info)
{
    info->jpeg_library = LIBRARY_NAME;
    info->jpeg_deep = HAS_DEEP_SAMPLES;
    info->jpeg_arithmetic = HAS_ARITHMETIC;
}

/* Records damage, and returns only if the damage is tolerated. */
static void note_damage(decoder *state, const char *cause)
{
    if (state->error->status == WPX_OK)
        error_set(state->error, WPX_ERROR_CORRUPT, "the JPEG is %s",
                  state->ran_out ? "truncated: it ends before its image data does" : cause);
    if (state->tolerance < (state->ran_out ? TOLERATE_EARLY_END : TOLERATE_BAD_DATA))
        longjmp(state->escape, 1);
}

static void on_error(j_common_ptr jpeg)
{
    decoder *state = (decoder *)jpeg;
    char text[JMSG_LENGTH_MAX], cause[sizeof text + 16];
    jpeg->err->format_message(jpeg, text);
    int code = jpeg->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY) {
        (void)FAIL_MEMORY(state->error);
    } else if (code == JERR_CONVERSION_NOTIMPL || code == JERR_NOT_COMPILED) {
        error_set(state->error, WPX_ERROR_UNSUPPORTED, "libjpeg-turbo cannot decode it: %s", text);
    } else {
        (void)snprintf(cause, sizeof cause, "damaged: %s", text);
        /* This error outweighs damage that has been tolerated. */
        if (state->tolerance != TOLERATE_ALL && !state->rows_done)
            error_clear(state->error);
        note_damage(state, cause);
    }
    longjmp(state->escape, 1);
}

/* The other warnings, such as junk between segments, are about ordinary files. */
static void on_message(j_common_ptr jpeg, int level)
{
    decoder *state = (decoder *)jpeg;
    int code = level < 0 ? jpeg->err->msg_code : JMSG_NOMESSAGE;
    int marker = state->jpeg.unread_marker;
    bool at_restart = marker >= JPEG_RST0 && marker < JPEG_RST0 + 8;
    if (code == JWRN_MUST_RESYNC && at_restart)
        note_damage(state, "damaged: its restart markers are out of order");
    else if (code == JWRN_MUST_RESYNC || code == JWRN_HIT_MARKER)
        note_damage(state, "truncated or damaged: its image data ends too soon");
    else if (code == JWRN_HUFF_BAD_CODE)
        note_damage(state, "damaged: its image data holds an invalid Huffman code");
#ifdef D_ARITH_CODING_SUPPORTED
    else if (code == JWRN_ARITH_BAD_CODE)
        note_damage(state, "damaged: its image data holds an invalid arithmetic code");
#endif
}

/* At the file's end, supplies the end marker. Huffman decoding warns if it needed more data.
 * Arithmetic decoding never does, so it gets only the few zeros that complete data can need. */
static boolean on_input_empty(j_decompress_ptr jpeg)
{
    static const JOCTET zero[] = {0}, end[] = {0xff, JPEG_EOI};
    decoder *state = (decoder *)jpeg;
    state->ran_out = true;
    bool hungry = jpeg->arith_code && jpeg->input_iMCU_row < jpeg->total_iMCU_rows;
    if (hungry && state->zeros_given++ < ARITHMETIC_LOOKAHEAD) {
        state->input.next_input_byte = zero;
        state->input.bytes_in_buffer = sizeof zero;
        return TRUE;
    }
    if (hungry)
        note_damage(state, "truncated");
    state->input.next_input_byte = end;
    state->input.bytes_in_buffer = sizeof end;
    return TRUE;
}

static void on_skip(j_decompress_ptr jpeg, long count)
{
    size_t skipped = min_size(count > 0 ? (size_t)count : 0, jpeg->src->bytes_in_buffer);
    jpeg->src->next_input_byte += skipped;
    jpeg->src->bytes_in_buffer -= skipped;
}

static void on_nothing(j_decompress_ptr jpeg)
{
    (void)jpeg;
}

/* Called before each row of MCUs, and before the headers of each later scan. */
static void on_progress(j_common_ptr common)
{
    decoder *state = (decoder *)common;
    const struct jpeg_decompress_struct *jpeg = &state->jpeg;
    if ((uint32_t)jpeg->input_scan_number > state->stream->max_scans) {
        error_set(state->error, WPX_ERROR_LIMIT,
                  "the JPEG has more than %u scans; max_scans raises the limit",
                  state->stream->max_scans);
        longjmp(state->escape, 1);
    }
    for (int i = 0; i < jpeg->comps_in_scan; i++)
        state->scanned |= 1U << jpeg->cur_comp_info[i]->component_index;
    if (!state->ran_out)
        state->sound = (size_t)(state->input.next_input_byte - state->stream->data) -
                       (jpeg->unread_marker ? 2 : 0);
}

/* A progression may stop early on purpose, but then an end marker says so. */
static bool lacks_scans(const decoder *state)
{
    const struct jpeg_decompress_struct *jpeg = &state->jpeg;
    if (!jpeg->progressive_mode)
        return state->scanned != (1U << jpeg->num_components) - 1;
    for (int i = 0; state->ran_out && i < jpeg->num_components * DCTSIZE2; i++)
        if (jpeg->coef_bits[i / DCTSIZE2][i % DCTSIZE2] != 0)
            return true;
    return false;
}

static void read_rows(struct jpeg_decompress_struct *jpeg, JDIMENSION height, sample_rows to)
{
    enum { ROWS = 16 };
    JDIMENSION top = jpeg->output_scanline;
    while (jpeg->output_scanline < height) {
        JSAMPROW rows[ROWS];
        JDIMENSION count = (JDIMENSION)min_size(ROWS, height - jpeg->output_scanline);
        for (size_t i = 0; i < count; i++)
            rows[i] = to.data + (jpeg->output_scanline - top + i) * to.pitch;
#if HAS_DEEP_SAMPLES
        if (jpeg->data_precision > 12)
            jpeg16_read_scanlines(jpeg, &(J16SAMPROW){(J16SAMPROW)rows[0]}, 1);
        else if (jpeg->data_precision > 8)
            jpeg12_read_scanlines(jpeg, &(J12SAMPROW){(J12SAMPROW)rows[0]}, 1);
        else
#endif
            jpeg_read_scanlines(jpeg, rows, count);
    }
}

/* Skipped rows are only entropy-decoded. Damage below the box counts as it does on the GPU route,
 * so the last row is read too: skipping to the very end would read nothing. */
static void read_box(struct jpeg_decompress_struct *jpeg, pixel_box box, bool to_the_end,
                     sample_rows to)
{
    if (box.width < jpeg->output_width)
        jpeg_crop_scanline(jpeg, &box.left, &box.width);
    if (box.top > 0)
        jpeg_skip_scanlines(jpeg, box.top);
    read_rows(jpeg, box.top + box.height, to);
    if (!to_the_end || jpeg_has_multiple_scans(jpeg))
        return;
    JSAMPARRAY last =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, (JDIMENSION)to.pitch, 1);
    /* From within an MCU of four units' height, libjpeg-turbo can skip a row of MCUs too many. */
    JDIMENSION mcu_height = (JDIMENSION)jpeg->max_v_samp_factor * DCTSIZE;
    while (jpeg->output_scanline < jpeg->output_height) {
        JDIMENSION below = jpeg->output_height - jpeg->output_scanline;
        if (below > 1 && jpeg->output_scanline % mcu_height == 0)
            jpeg_skip_scanlines(jpeg, below - 1);
        jpeg_read_scanlines(jpeg, last, 1);
    }
}

static void read_tables(decoder *state, const jpeg_setup *setup)
{
    state->input.next_input_byte = setup->tables;
    state->input.bytes_in_buffer = setup->tables_size;
    if (jpeg_read_header(&state->jpeg, FALSE) != JPEG_HEADER_TABLES_ONLY)
        jpeg_abort_decompress(&state->jpeg);
    state->ran_out = false;
}

/* Damage can turn data into a marker. Pillow refuses the file if that marker's segment is invalid,
 * but not if the file ends within it. */
static void read_last_markers(decoder *state)
{
    state->rows_done = true;
    while (!state->ran_out && jpeg_consume_input(&state->jpeg) > JPEG_REACHED_EOI)
        continue;
}

/* Decodes the box. Returns false if the decoding ended early. */
static bool run(decoder *state, size_t size, sample_rows to)
{
    const image_stream *stream = state->stream;
    const jpeg_header *header = &stream->header->jpeg;
    const jpeg_setup *setup = stream->setup;
    struct jpeg_decompress_struct *jpeg = &state->jpeg;
    jpeg->err = jpeg_std_error(&state->errors);
    state->errors.error_exit = on_error;
    state->errors.emit_message = on_message;
    state->input = (struct jpeg_source_mgr){
        NULL, 0, on_nothing, on_input_empty, on_skip, jpeg_resync_to_restart, on_nothing};
    state->progress.progress_monitor = on_progress;
    if (setjmp(state->escape)) {
        jpeg_destroy_decompress(jpeg);
        return state->rows_done && state->ran_out;
    }
    jpeg_create_decompress(jpeg);
    jpeg->src = &state->input;
    jpeg->progress = &state->progress;
    if (setup && setup->tables_size > 0)
        read_tables(state, setup);
    state->input.next_input_byte = stream->data;
    state->input.bytes_in_buffer = size;
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->image_width != header->width || jpeg->image_height != header->height ||
        jpeg->num_components != header->component_count || jpeg->data_precision != header->bits) {
        error_set(state->error, WPX_ERROR_SOURCE, "its bytes changed while they were being read");
        longjmp(state->escape, 1);
    }
    if (header->colour_overruled)
        jpeg->jpeg_color_space = jpeg->out_color_space = JCS_UNKNOWN;
    if (stream->samples < header->component_count)
        jpeg->out_color_space = JCS_GRAYSCALE;
    jpeg_start_decompress(jpeg);
    on_progress((j_common_ptr)jpeg);
    if (lacks_scans(state))
        note_damage(state, "truncated or damaged: a component has no image data");
    /* A chunk's rows below its page are not wanted at all. */
    if (stream->box.height == header->height && stream->box.width == header->width)
        read_rows(jpeg, stream->box.height, to);
    else
        read_box(jpeg, stream->box, !stream->header->facts.is_chunk, to);
    /* What follows a sound image's last row is not read: the image does not depend on it. */
    if (state->error->status != WPX_OK && state->tolerance != TOLERATE_ALL) {
        if (state->ran_out)
            note_damage(state, "truncated");
        read_last_markers(state);
    }
    jpeg_destroy_decompress(jpeg);
    return true;
}

static jpeg_tolerance tolerance_of(const image_stream *stream)
{
    if (stream->salvage || stream->strict)
        return stream->salvage ? TOLERATE_ALL : TOLERATE_NONE;
    return stream->header->facts.is_chunk ? TOLERATE_EARLY_END : TOLERATE_BAD_DATA;
}

static wpx_status decode(const image_stream *stream, sample_rows to, wpx_error *error)
{
    const image_facts *facts = &stream->header->facts;
    bool luma = facts->has_luma && stream->samples == 1;
    if ((stream->samples != facts->samples && !luma) ||
        dtype_size(facts->dtype) != dtype_size(stream->dtype))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "its JPEG has %u samples of %u bits, but should have %u of %s", facts->samples,
                    facts->bits, stream->samples, dtype_name(stream->dtype));
    jpeg_tolerance tolerance = tolerance_of(stream);
    decoder state = {.stream = stream, .tolerance = tolerance, .error = error};
    if (run(&state, stream->size, to))
        return WPX_OK;
    /* Damage in the headers of a later scan is fatal, but the scans before it still count. */
    size_t sound = state.sound;
    if (tolerance == TOLERATE_ALL && error->status == WPX_ERROR_CORRUPT && sound > 0) {
        state = (decoder){.stream = stream, .tolerance = tolerance, .error = error};
        if (run(&state, sound, to))
            return WPX_OK;
    }
    return error->status;
}

const image_decoder cpu_jpeg = {jpeg_parse_image, check, widen, decode};
