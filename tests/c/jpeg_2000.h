/* Makes a JPEG 2000 file with OpenJPEG. */
#ifndef WPX_TESTS_JPEG_2000_H
#define WPX_TESTS_JPEG_2000_H

#include <openjpeg.h>

#include "harness.h"

/* It is grey, and has two tiles, two layers and two levels. */
static inline void write_jpeg_2000(const char *path)
{
    enum { ROWS = 20, COLUMNS = 30 };
    opj_image_cmptparm_t grey = {.dx = 1, .dy = 1, .w = COLUMNS, .h = ROWS, .prec = 8};
    opj_image_t *image = opj_image_create(1, &grey, OPJ_CLRSPC_GRAY);
    image->x1 = COLUMNS;
    image->y1 = ROWS;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        image->comps->data[i] = i * i % 251;
    opj_cparameters_t options;
    opj_set_default_encoder_parameters(&options);
    options.tile_size_on = OPJ_TRUE;
    options.cp_tdx = options.cp_tdy = ROWS;
    options.numresolution = options.tcp_numlayers = 2;
    options.tcp_rates[0] = 2;
    options.cp_disto_alloc = 1;
    opj_codec_t *codec = opj_create_compress(OPJ_CODEC_JP2);
    opj_stream_t *stream = opj_stream_create_default_file_stream(path, OPJ_FALSE);
    CHECK(stream && opj_setup_encoder(codec, &options, image) &&
          opj_start_compress(codec, image, stream) && opj_encode(codec, stream) &&
          opj_end_compress(codec, stream));
    opj_stream_destroy(stream);
    opj_destroy_codec(codec);
    opj_image_destroy(image);
}

#endif
