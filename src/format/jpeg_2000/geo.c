#include "format/jpeg_2000/geo.h"

#include <expat.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/jpeg_2000/boxes.h"
#include "format/tiff/file.h"
#include "format/tiff/text.h"

#define LONGEST_PAIR 256
#define SPACES " \t\r\n"

/* GeoJP2 is a TIFF of one pixel, with GeoTIFF's tags. */
static wpx_status read_geotiff(wpx_file *file, byte_range range, wpx_metadata *metadata,
                               wpx_error *error)
{
    byte_source bytes;
    source_range(&file->source, range.offset, range.size, &bytes);
    wpx_source first_page = {.by_page = true, .max_metadata_bytes = file->limits.metadata_bytes};
    wpx_file *tiff;
    TRY(file_open(&bytes, &first_page, "", false, file->count_rows, &tiff, error));
    wpx_metadata found = {0};
    wpx_status status =
        tiff_state_of(tiff) ? tiff_methods.metadata(tiff, &first_page, &found, error) : WPX_OK;
    wpx_file_release(tiff);
    TRY(status);
    metadata->has_transform = found.has_transform;
    memcpy(metadata->transform, found.transform, sizeof found.transform);
    metadata->epsg = found.epsg;
    return WPX_OK;
}

/* A document's first RectifiedGrid (OGC 05-047r3): the middle of its first pixel, and the steps to
 * the next column and row. */
typedef struct gml_grid {
    XML_Parser parser;
    bool inside;
    int epsg;
    size_t length, pair_count;
    char text[LONGEST_PAIR];
    double pairs[3][2];
} gml_grid;

static bool is_element(const char *name, const char *local)
{
    const char *colon = strrchr(name, ':');
    return strcmp(colon ? colon + 1 : name, local) == 0;
}

static void on_start(void *user, const char *name, const char **attributes)
{
    gml_grid *grid = user;
    grid->inside |= is_element(name, "RectifiedGrid");
    grid->length = 0;
    /* Such as "urn:ogc:def:crs:EPSG::32629" or "http://www.opengis.net/def/crs/EPSG/0/32629". */
    for (; grid->inside && attributes[0]; attributes += 2) {
        const char *system = attributes[1], *code = system + strlen(system);
        while (code > system && code[-1] >= '0' && code[-1] <= '9')
            code--;
        if (strcmp(attributes[0], "srsName") == 0 && strstr(system, "EPSG") &&
            !strstr(system, "compound") && !strchr(system, ',') && strlen(code) <= 6)
            grid->epsg = (int)text_integer(code, 0);
    }
}

static void on_text(void *user, const char *text, int length)
{
    gml_grid *grid = user;
    size_t taken = min_size((size_t)length, sizeof grid->text - 1 - grid->length);
    memcpy(grid->text + grid->length, text, taken);
    grid->length += taken;
}

static void on_end(void *user, const char *name)
{
    gml_grid *grid = user;
    bool is_pair = grid->pair_count == 0
                       ? is_element(name, "pos") || is_element(name, "coordinates")
                       : is_element(name, "offsetVector");
    if (grid->inside && is_pair && grid->pair_count < COUNT_OF(grid->pairs)) {
        grid->text[grid->length] = '\0';
        const char *first = grid->text + strspn(grid->text, SPACES);
        const char *between = first + strcspn(first, SPACES ",");
        double *pair = grid->pairs[grid->pair_count];
        grid->pair_count += text_real(first, &pair[0]) &&
                            text_real(between + strspn(between, SPACES ","), &pair[1]);
    }
    if (is_element(name, "RectifiedGrid"))
        XML_StopParser(grid->parser, XML_FALSE);
}

/* GML lists coordinates in their system's own order, which only a table of all systems could tell.
 * In a grid with north at the top the steps give it away, and other grids get no transform. */
static void take_grid(const gml_grid *grid, wpx_metadata *metadata)
{
    const double *origin = grid->pairs[0], *column = grid->pairs[1], *row = grid->pairs[2];
    size_t x = column[0] == 0, y = 1 - x;
    if (grid->pair_count < 3 || column[x] <= 0 || column[y] != 0 || row[x] != 0 || row[y] >= 0)
        return;
    const double transform[] = {column[x], 0,      origin[x] - column[x] / 2,
                                0,         row[y], origin[y] - row[y] / 2};
    memcpy(metadata->transform, transform, sizeof transform);
    metadata->has_transform = true;
    metadata->epsg = metadata->epsg ? metadata->epsg : grid->epsg;
}

static wpx_status read_gml(wpx_file *file, byte_range range, wpx_metadata *metadata,
                           wpx_error *error)
{
    reader text;
    size_t size = min_size(range.size, min_size(file->limits.metadata_bytes, INT32_MAX));
    TRY(source_peek_range(&file->source, range.offset, size, &text, error));
    gml_grid grid = {.parser = XML_ParserCreate(NULL)};
    if (!grid.parser)
        return FAIL_MEMORY(error);
    XML_SetUserData(grid.parser, &grid);
    XML_SetElementHandler(grid.parser, on_start, on_end);
    XML_SetCharacterDataHandler(grid.parser, on_text);
    XML_Parse(grid.parser, (const char *)text.at, (int)text.left, XML_TRUE);
    bool lacks_memory = XML_GetErrorCode(grid.parser) == XML_ERROR_NO_MEMORY;
    XML_ParserFree(grid.parser);
    take_grid(&grid, metadata);
    return lacks_memory ? FAIL_MEMORY(error) : WPX_OK;
}

wpx_status j2k_read_geo(wpx_file *file, wpx_metadata *metadata, wpx_error *error)
{
    j2k_boxes boxes;
    TRY(j2k_read_boxes(&file->source, true, &boxes, error));
    wpx_error fault;
    wpx_status status =
        boxes.geotiff.size > 0 ? read_geotiff(file, boxes.geotiff, metadata, &fault) : WPX_OK;
    if (status != WPX_OK && status != WPX_ERROR_CORRUPT && status != WPX_ERROR_UNSUPPORTED)
        return error_copy(error, &fault);
    return boxes.gml.size > 0 && !metadata->has_transform
               ? read_gml(file, boxes.gml, metadata, error)
               : WPX_OK;
}
