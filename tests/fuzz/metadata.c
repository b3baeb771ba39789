/* The metadata parsers. Each input is only the metadata, and gets a sound file around it. */
#include "fuzz.h"

enum { PAGES = 6, SIDE = 16, DESCRIPTION = 270, SOFTWARE = 305 };

static bool explore_tags(const tiff_tag *tags, size_t count, bool tiled)
{
    static const uint8_t pixels[PAGES * SIDE * SIDE];
    input file = make_tiff(&(tiff_recipe){.pages = PAGES,
                                          .height = SIDE,
                                          .width = SIDE,
                                          .compression = 1,
                                          .tiled = tiled,
                                          .chunk = {pixels, sizeof pixels},
                                          .tags = tags,
                                          .tag_count = count});
    bool accepted = explore(file, false);
    free((void *)file.data);
    return accepted;
}

/* A byte for its length, and that many bytes. */
static input take_field(input *in)
{
    size_t size = take_byte(in);
    return take(in, size);
}

/* For OME-XML and tifffile's JSON. */
bool fuzz_description(input in)
{
    return explore_tags(&(tiff_tag){DESCRIPTION, ASCII, in}, 1, false);
}

/* For Aperio's text and Leica's XML. */
bool fuzz_svs(input in)
{
    return explore_tags(&(tiff_tag){DESCRIPTION, ASCII, in}, 1, true);
}

static bool explore_as_written_by(const char *software, input in)
{
    tiff_tag tags[] = {{DESCRIPTION, ASCII, in},
                       {SOFTWARE, ASCII, {(const uint8_t *)software, strlen(software)}}};
    return explore_tags(tags, COUNT(tags), true);
}

bool fuzz_philips(input in)
{
    return explore_as_written_by("Philips DP v1.0", in);
}

bool fuzz_qptiff(input in)
{
    return explore_as_written_by("PerkinElmer-QPI", in);
}

/* Fields for IJMetadataByteCounts and IJMetadata, and then the description. */
bool fuzz_imagej(input in)
{
    input counts = take_field(&in), blocks = take_field(&in);
    tiff_tag tags[] = {{DESCRIPTION, ASCII, in}, {50838, LONG, counts}, {50839, BYTE, blocks}};
    return explore_tags(tags, COUNT(tags), false);
}

/* Fields for the scale, the tie points, the matrix and GDAL's nodata, and then the keys. */
bool fuzz_geotiff(input in)
{
    input scale = take_field(&in), ties = take_field(&in), matrix = take_field(&in);
    input nodata = take_field(&in);
    tiff_tag tags[] = {{33550, DOUBLE, scale},
                       {33922, DOUBLE, ties},
                       {34264, DOUBLE, matrix},
                       {34735, SHORT, in},
                       {42113, ASCII, nodata}};
    return explore_tags(tags, COUNT(tags), false);
}

/* The content of an APP1 segment. No such content may keep the picture from being read. */
bool fuzz_exif(input in)
{
    in = take(&in, UINT16_MAX - 2);
    jpeg_file plain = make_jpeg(0);
    uint8_t start[] = {
        0xFF, 0xD8, 0xFF, 0xE1, (uint8_t)((in.size + 2) >> 8), (uint8_t)(in.size + 2)};
    size_t size = sizeof start + in.size + plain.size - 2;
    uint8_t *file = malloc(size);
    CHECK(file != NULL);
    memcpy(file, start, sizeof start);
    memcpy(file + sizeof start, in.data, in.size);
    memcpy(file + sizeof start + in.size, plain.bytes + 2, plain.size - 2);

    wpx_source source = source_in((input){file, size});
    wpx_info info = WPX_INIT(wpx_info);
    CHECK(wpx_get_info(&source, &info, NULL) == WPX_OK);
    CHECK(info.orientation >= 1 && info.orientation <= 8);
    wpx_read_options options = WPX_INIT(wpx_read_options);
    options.orient = true;
    wpx_array *array = read_cleanly(&source, options, CPU);
    CHECK(array && wpx_array_view(array)->shape[0] == (info.orientation > 4 ? WIDTH : HEIGHT));
    wpx_array_release(array);
    free(file);
    return info.orientation != 1;
}
