/* OME-TIFF: each Image element is a series. Only its first page is looked at until more are read.
 */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/ome_xml.h"

/* The most planes of one image, which keeps sums of places and page numbers far from overflow. */
#define MOST_PLANES ((int64_t)1 << 48)

static size_t axis_of(char letter)
{
    return (size_t)(strchr(OME_AXES, letter) - OME_AXES);
}

/* Returns an axis's length in planes. OME's SizeC counts samples. */
static int64_t length_of(const ome_image *image, size_t axis)
{
    return axis == OME_C && image->samples > 1 ? image->sizes[axis] / image->samples
                                               : image->sizes[axis];
}

/* Returns an image's number of planes, or 0 if its sizes or their order make no sense. */
static int64_t count_planes(const ome_image *image)
{
    for (const char *letter = OME_AXES; *letter; letter++)
        if (!strchr(image->order, *letter) || length_of(image, axis_of(*letter)) < 1)
            return 0;
    size_t planes = 1;
    for (size_t i = 2; i < OME_AXIS_COUNT; i++)
        planes = multiply_saturating(planes, (size_t)length_of(image, axis_of(image->order[i])));
    return planes <= MOST_PLANES ? (int64_t)planes : 0;
}

static bool place_run(const ome_image *image, int64_t planes, ome_run *run)
{
    run->place = 0;
    for (size_t i = OME_AXIS_COUNT; i-- > 2;) {
        size_t axis = axis_of(image->order[i]);
        if (run->first[axis] < 0 || run->first[axis] >= length_of(image, axis))
            return false;
        run->place = run->place * length_of(image, axis) + run->first[axis];
    }
    if (run->count == 0 || run->count > planes - run->place)
        run->count = planes - run->place;
    return run->count > 0 && run->page >= 0 && run->page < MOST_PLANES;
}

static int compare_runs(const void *first, const void *second)
{
    const ome_run *a = first, *b = second;
    if (a->place != b->place)
        return a->place < b->place ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void sort_runs(ome_image *image, int64_t planes)
{
    size_t kept = 0;
    for (size_t i = 0; i < image->run_count; i++)
        if (place_run(image, planes, &image->runs[i]))
            image->runs[kept++] = image->runs[i];
    image->run_count = kept;
    if (kept > 1)
        qsort(image->runs, kept, sizeof *image->runs, compare_runs);
    const ome_run *longest = image->runs;
    for (size_t i = 0; i < kept; i++) {
        ome_run *run = &image->runs[i];
        if (run->place + run->count >= longest->place + longest->count)
            longest = run;
        run->longest = longest;
    }
}

static wpx_status page_of_run(const ome_image *image, const ome_run *run, int64_t step,
                              page_record **record, wpx_error *error)
{
    const tiff_catalog *catalog = image->document->catalog;
    tiff_file *file;
    *record = NULL;
    TRY(ome_find_file(image->document, run->member, &file, error));
    if (!file)
        return WPX_OK;
    wpx_status status = record_declared(file, (uint64_t)(run->page + step), record, error);
    if (status == WPX_OK || file == catalog->file)
        return status;
    error_prefix(error, run->member->name);
    return status == WPX_ERROR_CORRUPT && catalog->salvage ? WPX_OK : status;
}

wpx_status ome_page_at(const ome_image *image, int64_t place, page_record **record,
                       wpx_error *error)
{
    size_t low = 0, high = image->run_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (image->runs[middle].place <= place)
            low = middle + 1;
        else
            high = middle;
    }
    *record = NULL;
    if (low == 0)
        return WPX_OK;
    const ome_run *run = &image->runs[low - 1];
    if (place - run->place >= run->count)
        run = run->longest;
    return place - run->place < run->count
               ? page_of_run(image, run, place - run->place, record, error)
               : WPX_OK;
}

static wpx_status find_modulo(const ome_image *image, ome_modulo *modulo, wpx_error *error)
{
    ome_document *document = image->document;
    for (size_t i = 0; i < image->annotation_count; i++) {
        void **known =
            map_place(document->catalog->file->arena, &document->modulos, image->annotations[i]);
        if (!known)
            return FAIL_MEMORY(error);
        if (*known) {
            *modulo = *(const ome_modulo *)*known;
            break;
        }
    }
    return WPX_OK;
}

static void read_shape(const ome_image *image, const ome_modulo *modulo, const file_page *key,
                       named_shape *shape)
{
    bool planar = image->samples > 1 && key->planes > 1;
    for (size_t i = OME_AXIS_COUNT; i-- > 0;) {
        size_t axis = axis_of(image->order[i]);
        int64_t length = length_of(image, axis), inner = modulo->lengths[axis];
        bool split = inner > 0 && length % inner == 0;
        if (i == 1 && planar)
            shape_add(shape, 'S', image->samples);
        if (!split || inner != length)
            shape_add(shape, image->order[i], split ? length / inner : length);
        if (split)
            shape_add(shape, modulo->letters[axis], inner);
    }
    if (!planar)
        shape_add(shape, 'S', image->samples > 1 ? image->samples : 1);
}

/* An acquisition that was interrupted lists pages that its file does not have. */
static wpx_status drop_lost_planes(tiff_catalog *catalog, const ome_image *image, tiff_level *level,
                                   wpx_error *error)
{
    int64_t present = 0, pages = (int64_t)catalog->file->link_count;
    bool lost = false;
    for (size_t i = 0; i < image->run_count; i++) {
        const ome_run *run = &image->runs[i];
        int64_t count = run->count;
        if (ome_is_own_file(image->document, run->member)) {
            lost |= count > pages - run->page;
            count = count > pages - run->page ? pages - run->page : count;
        }
        if (count > 0 && run->place + count > present)
            present = run->place + count;
    }
    return lost && present < level->page_count
               ? level_cut_short(catalog, level, (uint64_t)present, error)
               : WPX_OK;
}

bool ome_may_lack_planes(const ome_image *image)
{
    int64_t pages = (int64_t)image->document->catalog->file->link_count;
    for (const ome_run *run = image->runs; run < image->runs + image->run_count; run++)
        if (!ome_is_own_file(image->document, run->member) || run->count > pages - run->page)
            return true;
    return false;
}

static wpx_status add_levels(tiff_level *base, wpx_error *error)
{
    const file_page *full = &base->key->page;
    tiff_level *last = base;
    for (uint64_t i = 0; i < base->key->sub_pages.count; i++) {
        /* Many images can name one page, and its list can name one SubIFD many times. */
        TRY(tiff_spend(base->key->file, 64, full->number, error));
        page_record *key;
        wpx_error fault;
        if (record_below(base->key, i, &key, &fault) != WPX_OK)
            return fault.status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
        tiff_level level = {.order = PAGES_BELOW, .parent = base, .first = i};
        if (!key || !level_shape_like(&level, base, key))
            break;
        TRY(level_append(&last, &level, error));
    }
    return WPX_OK;
}

/* Another program keeps the XML when it cuts a page out of a stack and gives that overviews. */
static wpx_status lists_an_overview(const ome_image *image, const page_record *key, bool *lists,
                                    wpx_error *error)
{
    const ome_run *run = image->runs;
    bool adjacent = run->count > 1 || (image->run_count > 1 && run[1].member == run->member &&
                                       run[1].page == run->page + 1);
    bool frame = true;
    if (adjacent && key->page.number == 0)
        TRY(is_frame(key, 1, true, &frame, error));
    *lists = !frame && key->file->links[1].record->subfile_type & (SUBFILE_REDUCED | SUBFILE_MASK);
    return WPX_OK;
}

/* An image without a page, or whose pages have another shape, is no series. */
static wpx_status add_image(tiff_catalog *catalog, ome_image *image, wpx_error *error)
{
    page_record *key = NULL;
    for (size_t i = 0; i < image->run_count && !key; i++)
        TRY(page_of_run(image, &image->runs[i], 0, &key, error));
    image->document->lacks_files |= !key && image->run_count > 0;
    bool stale = false;
    if (key)
        TRY(lists_an_overview(image, key, &stale, error));
    if (!key || stale)
        return WPX_OK;
    ome_modulo modulo = {0};
    named_shape shape = {0};
    tiff_level level = {.order = PAGES_OME, .image = image};
    TRY(find_modulo(image, &modulo, error));
    read_shape(image, &modulo, &key->page, &shape);
    if (!level_shape(&level, &shape, key))
        return WPX_OK;
    if (catalog->salvage)
        TRY(drop_lost_planes(catalog, image, &level, error));
    TRY(catalog_add(catalog, "ome", image->name, &level, error));
    tiff_series *series = catalog->series[catalog->count - 1];
    series->facts = image->facts;
    if (!image->has_channel_names) {
        series->facts.channel_count = 0;
        series->facts.channel_names = NULL;
    }
    wpx_status status = add_levels(&series->base, error);
    catalog->count -= status != WPX_OK;
    image->document->has_series |= status == WPX_OK;
    return status;
}

wpx_status ome_continue(tiff_catalog *catalog, size_t count, wpx_error *error)
{
    ome_document *document = catalog->ome;
    for (; document->images && catalog->count < count; document->images = document->images->next)
        TRY(add_image(catalog, document->images, error));
    return WPX_OK;
}

uint64_t ome_listed_end(const ome_document *document)
{
    return document->listed_end;
}

void ome_mark_pages(const ome_image *image, int64_t *changes, uint64_t count)
{
    for (size_t i = 0; i < image->run_count; i++)
        if (ome_is_own_file(image->document, image->runs[i].member))
            mark_pages(changes, count, (uint64_t)image->runs[i].page,
                       (uint64_t)image->runs[i].count);
}

const char *ome_failure(const ome_document *document)
{
    if (document->has_series || !document->lacks_files || document->catalog->file->link_count < 2)
        return NULL;
    return "its OME-XML lists only files or pages that are missing, so its own pages are read in "
           "their order, whatever they show";
}

static void place_runs(ome_document *document)
{
    for (ome_image *image = document->images; image; image = image->next) {
        int64_t planes = count_planes(image);
        if (planes == 0)
            image->run_count = 0;
        sort_runs(image, planes);
        for (size_t i = 0; i < image->run_count; i++) {
            const ome_run *run = &image->runs[i];
            if (ome_is_own_file(document, run->member))
                document->listed_end =
                    max_size(document->listed_end, (size_t)(run->page + run->count));
        }
    }
}

wpx_status find_ome(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    const char *xml = first->descriptions[0];
    size_t length = strlen(xml);
    while (length > 0 && (unsigned char)xml[length - 1] <= ' ')
        length--;
    if (length < 4 || memcmp(xml + length - 4, "OME>", 4) != 0)
        return WPX_OK;
    catalog->ome = file_arena_take(catalog->file->arena, 1, sizeof *catalog->ome);
    if (!catalog->ome)
        return FAIL_MEMORY(error);
    *catalog->ome = (ome_document){.catalog = catalog, .xml = xml};
    TRY(ome_parse(catalog->ome, error));
    TRY(ome_find_self(catalog->ome, error));
    place_runs(catalog->ome);
    TRY(ome_continue(catalog, 1, error));
    /* Overviews that another program added to a lone plane become its levels. */
    const tiff_level *base = catalog->count == 1 ? &catalog->series[0]->base : NULL;
    bool lone = base && base->key == first && base->page_count == 1 && !base->smaller &&
                !catalog->ome->images;
    return lone && first->next != 0 ? add_unlisted_pages(catalog, error) : WPX_OK;
}
