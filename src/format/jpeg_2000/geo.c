#include "format/jpeg_2000/geo.h"

#include <stdlib.h>

#include "base/error.h"
#include "format/jpeg_2000/boxes.h"
#include "format/tiff/file.h"
#include "format/tiff/text.h"
#include "format/tiff/xml.h"

#define GML_DEPTH 16
#define LONGEST_CODE 6
#define SEPARATORS " \t\r\n,"

static const void *keep(wpx_file *file, const void *values, size_t size)
{
    void *copy = file_arena_take(&file->arena, size + 1, 1);
    return copy && size ? memcpy(copy, values, size) : copy;
}

static wpx_status keep_keys(wpx_file *file, const wpx_metadata *from, wpx_metadata *to,
                            wpx_error *error)
{
    to->geo_keys = keep(file, from->geo_keys, from->geo_key_count * sizeof *from->geo_keys);
    to->geo_doubles = keep(file, from->geo_doubles, from->geo_double_count * sizeof(double));
    to->geo_text = keep(file, from->geo_text, from->geo_text_size);
    if (!to->geo_keys || !to->geo_doubles || !to->geo_text)
        return FAIL_MEMORY(error);
    to->geo_key_count = from->geo_key_count;
    to->geo_double_count = from->geo_double_count;
    to->geo_text_size = from->geo_text_size;
    return WPX_OK;
}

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
    if (status == WPX_OK && found.has_transform && found.geo_key_count)
        status = keep_keys(file, &found, metadata, error);
    wpx_file_release(tiff);
    TRY(status);
    metadata->has_transform = found.has_transform;
    memcpy(metadata->transform, found.transform, sizeof found.transform);
    metadata->epsg = found.epsg;
    return WPX_OK;
}

/* Returns the document's first element of this name, or NULL. */
static const xml_node *find_element(const xml_node *node, const char *name)
{
    while (node && !xml_is(node->name, name)) {
        const xml_node *next = node->first;
        for (; node && !next; node = node->parent)
            next = node->next;
        node = next;
    }
    return node;
}

static bool read_pair(const xml_node *node, double pair[2])
{
    const char *first = xml_text(node), *gap = first ? strpbrk(first, SEPARATORS) : NULL;
    return gap && text_real(first, &pair[0]) && text_real(gap + strspn(gap, SEPARATORS), &pair[1]);
}

/* Takes "urn:ogc:def:crs:EPSG::32629" and "http://www.opengis.net/def/crs/EPSG/0/32629". */
static int epsg_of(const xml_node *node)
{
    const char *system = xml_value(node, "srsName");
    if (!system || !strstr(system, "EPSG") || strstr(system, "compound") || strchr(system, ','))
        return 0;
    const char *code = system + strlen(system);
    while (code > system && code[-1] >= '0' && code[-1] <= '9')
        code--;
    return strlen(code) <= LONGEST_CODE ? (int)text_integer(code, 0) : 0;
}

/* A RectifiedGrid (OGC 05-047r3) has the middle of its first pixel, and the steps to the next
 * column and row. GML lists coordinates in their system's own order, which only a table of all
 * systems could tell. With north at the top the steps give it away, and other grids get no
 * transform. */
static void take_grid(const xml_node *grid, wpx_metadata *metadata)
{
    const xml_node *point = xml_child(xml_child(grid, "origin"), "Point");
    const xml_node *step = xml_child(grid, "offsetVector");
    double origin[2], column[2], row[2];
    if (!(read_pair(xml_child(point, "pos"), origin) ||
          read_pair(xml_child(point, "coordinates"), origin)) ||
        !read_pair(step, column) || !read_pair(xml_next(step), row))
        return;
    size_t x = column[0] == 0, y = 1 - x;
    if (column[x] <= 0 || column[y] != 0 || row[x] != 0 || row[y] >= 0)
        return;
    const double transform[] = {column[x], 0,      origin[x] - column[x] / 2,
                                0,         row[y], origin[y] - row[y] / 2};
    memcpy(metadata->transform, transform, sizeof transform);
    metadata->has_transform = true;
    const xml_node *named[] = {step, point, grid};
    for (size_t i = 0; i < COUNT_OF(named) && !metadata->epsg; i++)
        metadata->epsg = epsg_of(named[i]);
}

static wpx_status read_gml(wpx_file *file, byte_range range, wpx_metadata *metadata,
                           wpx_error *error)
{
    if (range.size > file->limits.metadata_bytes)
        return WPX_OK;
    char *text = calloc(range.size + 1, 1);
    xml_tree tree = {0};
    wpx_status status = text ? source_read(&file->source, range.offset, range.size, text, error)
                             : FAIL_MEMORY(error);
    if (status == WPX_OK)
        status = xml_tree_parse(&tree, text, GML_DEPTH, error);
    if (status == WPX_OK)
        take_grid(find_element(tree.root, "RectifiedGrid"), metadata);
    xml_tree_free(&tree);
    free(text);
    return status;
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
