/* Finds the pages, and the parts of pages, that a conversion does not write. It writes one series,
 * with the description and tags of that series' first page. */
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

#define MOST_NAMED_TAGS 8

typedef struct page_survey {
    conversion *c;
    const page_record *first;
    tiff_entry *usual; /* its telling tags, sorted */
    size_t usual_count;
    const tiff_file *file; /* of the latest page */
    uint64_t spent;        /* on that file; see tiff_spend */
    size_t sub_levels;     /* how many of a page's SubIFDs are levels or other series */
    bool in_overview;      /* the latest page belongs to a smaller level */
    bool has_descriptions, has_sub_pages;
    uint16_t tags[MOST_NAMED_TAGS]; /* those in which a later page differs from the first */
    size_t tag_count;
} page_survey;

static wpx_status values_differ(const page_record *first, const tiff_entry *usual,
                                const page_record *page, const tiff_entry *own, bool *differ,
                                wpx_error *error)
{
    size_t size = entry_bytes(own);
    *differ = own->type != usual->type || own->count != usual->count;
    if (*differ || (first->file == page->file && !own->inside && own->offset == usual->offset))
        return WPX_OK;
    /* Values that are too costly to compare count as different. */
    *differ = tiff_spend(page->file, size, page->page.number, NULL) != WPX_OK ||
              tiff_check_metadata(page->file, own->code, size, NULL) != WPX_OK;
    if (*differ)
        return WPX_OK;
    char *bytes = malloc(2 * size);
    if (!bytes)
        return FAIL_MEMORY(error);
    wpx_status status = entry_read_native(first->file, usual, bytes, error);
    if (status == WPX_OK)
        status = entry_read_native(page->file, own, bytes + size, error);
    *differ = status == WPX_OK && memcmp(bytes, bytes + size, size) != 0;
    free(bytes);
    return status;
}

/* Whether a tag says something of its own page that the new file could lack. */
static bool is_telling(uint16_t code)
{
    static const uint16_t meanings[] = {TAG_PALETTE,      TAG_ORIENTATION,     TAG_ICC_PROFILE,
                                        TAG_NODATA,       TAG_RESOLUTION_UNIT, TAG_PHOTOMETRIC,
                                        TAG_X_RESOLUTION, TAG_Y_RESOLUTION};
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (meanings[i] == code)
            return true;
    return !is_storage_tag(code) && code != TAG_SOFTWARE;
}

/* Whether an overview's tag follows from its size, its coding or its pixels, which are made anew.
 * GDAL's metadata there names the resampling. */
static bool is_derived(uint16_t code)
{
    static const uint16_t derived[] = {
        TAG_PHOTOMETRIC,       TAG_X_RESOLUTION, TAG_Y_RESOLUTION, TAG_RESOLUTION_UNIT,
        TAG_PAGE_NUMBER,       TAG_MIN_SAMPLE,   TAG_MAX_SAMPLE,   TAG_SIGNED_MIN_SAMPLE,
        TAG_SIGNED_MAX_SAMPLE, TAG_GDAL_METADATA};
    for (size_t i = 0; i < COUNT_OF(derived); i++)
        if (derived[i] == code)
            return true;
    return is_model_tag(code);
}

static bool is_named(const page_survey *s, uint16_t code)
{
    for (size_t i = 0; i < s->tag_count; i++)
        if (s->tags[i] == code)
            return true;
    return s->tag_count == MOST_NAMED_TAGS;
}

/* Whether a later page's description says no more than its layout and the first page's. Each file
 * of an OME set repeats the XML, and each of tifffile's levels has its own shape. */
static bool is_repeated(const page_record *first, const char *text)
{
    size_t length;
    bool is_shape = is_shape_description(text);
    const char *members = is_shape && text[0] == '{' ? shaped_other_member(text, &length) : NULL;
    if (!text[0] || ends_as_ome(text) || (is_shape && !members))
        return true;
    for (size_t i = 0; i < COUNT_OF(first->descriptions); i++)
        if (members ? strstr(first->descriptions[i], members) != NULL
                    : strcmp(first->descriptions[i], text) == 0)
            return true;
    return false;
}

static wpx_status compare_descriptions(page_survey *s, page_record *page, wpx_error *error)
{
    wpx_error fault;
    wpx_status status = s->has_descriptions ? WPX_OK : record_read_texts(page, &fault);
    if (status != WPX_OK && status != WPX_ERROR_CORRUPT && status != WPX_ERROR_LIMIT)
        return error_copy(error, &fault);
    s->has_descriptions |= status != WPX_OK;
    for (size_t i = 0; i < COUNT_OF(page->descriptions) && !s->has_descriptions; i++)
        s->has_descriptions = !is_repeated(s->first, page->descriptions[i]);
    return s->has_descriptions ? WPX_OK : find_hidden_text(page, &s->has_descriptions, error);
}

/* Reading one directory ends the life of another, so the entries are copied. */
static wpx_status list_entries(const page_record *page, tiff_entry **entries, size_t *count,
                               wpx_error *error)
{
    tiff_directory directory;
    TRY(directory_read(page->file, page->directory, page->page.number, &directory, error));
    *entries = calloc(directory.count + 1, sizeof **entries);
    if (!*entries)
        return FAIL_MEMORY(error);
    *count = 0;
    for (size_t i = 0; i < directory.count; i++) {
        tiff_entry entry = directory_entry(&directory, i);
        if (entry.readable && entry.count && is_telling(entry.code))
            (*entries)[(*count)++] = entry;
    }
    return WPX_OK;
}

static int compare_codes(const void *a, const void *b)
{
    return ((const tiff_entry *)a)->code - ((const tiff_entry *)b)->code;
}

static wpx_status compare_tags(page_survey *s, const page_record *page, wpx_error *error)
{
    tiff_entry *entries;
    size_t count;
    TRY(list_entries(page, &entries, &count, error));
    wpx_status status = WPX_OK;
    for (const tiff_entry *own = entries; own < entries + count && status == WPX_OK; own++) {
        if (is_named(s, own->code) || (s->in_overview && is_derived(own->code)))
            continue;
        const tiff_entry *usual =
            bsearch(own, s->usual, s->usual_count, sizeof *own, compare_codes);
        bool differ = true;
        if (usual)
            status = values_differ(s->first, usual, page, own, &differ, error);
        if (differ)
            s->tags[s->tag_count++] = own->code;
    }
    free(entries);
    return status;
}

/* The survey has an allowance of its own, so that it leaves the reads theirs. */
static wpx_status compare_page(page_survey *s, page_record *page, wpx_error *error)
{
    uint64_t spent = page->file->spent;
    bool goes_on = page->file == s->file;
    s->file = page->file;
    page->file->spent = goes_on ? s->spent : 0;
    wpx_status status = compare_descriptions(s, page, error);
    if (status == WPX_OK)
        status = compare_tags(s, page, error);
    s->spent = page->file->spent;
    page->file->spent = spent;
    return status;
}

/* Finds the place in its level of the page that comes `number`th among those that are read. False
 * if there are not so many. */
static bool find_place(const slice *plan, int64_t number, int64_t *place)
{
    *place = 0;
    for (int i = plan->axis_count - 1; i >= 0; i--) {
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): axis_count is within it */
        const slice_axis *axis = &plan->axes[i];
        if (axis->source.role != AXIS_PAGE)
            continue;
        int64_t step = selection_at(&axis->chosen, number % axis->chosen.count);
        *place += step * axis->source.page_stride;
        number /= axis->chosen.count;
    }
    return number == 0;
}

static wpx_status compare_members(const conversion *c, unsigned facts, wpx_error *error)
{
    file_array array = c->plan.array;
    array.alike = facts;
    page_place found;
    for (int64_t number = 0, place; find_place(&c->plan, number, &place); number++)
        TRY(file_page_at(&array, place, &found, error));
    return WPX_OK;
}

wpx_status check_members(conversion *c, wpx_error *error)
{
    if (!c->source.file->sequence)
        return WPX_OK;
    for (const slice_axis *axis = c->plan.axes; axis < c->plan.axes + c->plan.axis_count; axis++)
        if (axis->source.role == AXIS_PAGE && axis->source.letter == 'I' &&
            axis->source.page_stride == c->plan.array.axes[0].page_stride)
            file_open_ahead(&c->plan.array, &axis->chosen);
    wpx_error fault;
    unsigned needed = c->alike | ALIKE_ORIENTATION | (c->reading.mode ? 0 : ALIKE_COLOURS);
    if (compare_members(c, needed, &fault) != WPX_OK) {
        error_prefix(&fault, file_name(c->source.file));
        return error_copy(error, &fault);
    }
    wpx_status status = compare_members(c, ALIKE_PLACE | ALIKE_PIXEL_SIZE | ALIKE_VALUES, &fault);
    if (status == WPX_ERROR_ARGUMENT)
        conversion_lose(c, "%s", fault.message);
    return status == WPX_OK || status == WPX_ERROR_ARGUMENT ? WPX_OK : error_copy(error, &fault);
}

/* The reader takes packed planes from the first directory alone, but each may have its own. */
static wpx_status find_directory(const tiff_level *base, int64_t place, page_record **page,
                                 wpx_error *error)
{
    bool has_own = false;
    if (base->order == PAGES_PACKED)
        TRY(has_own_directory(base, (uint64_t)place, &has_own, error));
    return has_own
               ? record_at(base->key->file, base->key->page.number + (uint64_t)place, page, error)
               : level_record_at(base, place, page, error);
}

static wpx_status survey_level(page_survey *s, const tiff_level *level, wpx_error *error)
{
    for (int64_t number = 0, place; find_place(&s->c->plan, number, &place); number++) {
        if (place >= level->page_count)
            continue;
        page_record *page;
        wpx_error fault;
        /* The read reports damage. */
        wpx_status status = find_directory(level, place, &page, &fault);
        if (status != WPX_OK)
            return status == WPX_ERROR_CORRUPT ? WPX_OK : error_copy(error, &fault);
        s->has_sub_pages |= page && page->sub_pages.count > s->sub_levels;
        if (page && page != s->first) {
            TRY(compare_page(s, page, error));
        }
    }
    return WPX_OK;
}

static wpx_status survey_pages(page_survey *s, const tiff_level *base, wpx_error *error)
{
    TRY(list_entries(s->first, &s->usual, &s->usual_count, error));
    qsort(s->usual, s->usual_count, sizeof *s->usual, compare_codes);
    for (const tiff_level *level = base; level; level = level->smaller) {
        s->in_overview = level != base;
        TRY(survey_level(s, level, error));
    }
    return WPX_OK;
}

static void report_survey(const page_survey *s)
{
    if (s->has_descriptions)
        conversion_lose(s->c, "the descriptions of pages after the first are left out");
    if (s->has_sub_pages)
        conversion_lose(s->c, "SubIFDs that are not levels are left out");
    tag_names names = {0};
    for (size_t i = 0; i < s->tag_count; i++)
        tag_names_add(&names, s->tags[i]);
    if (s->tag_count)
        conversion_lose(s->c, "tags in which later pages differ from the first are left out: %s",
                        names.text);
}

static wpx_status check_own_pages(conversion *c, const tiff_series *series, wpx_error *error)
{
    const tiff_catalog *catalog = &tiff_state_of(c->source.file)->catalog;
    page_survey s = {.c = c, .first = series->base.key};
    bool guessed = false;
    for (const tiff_level *level = series->base.smaller; level; level = level->smaller) {
        s.sub_levels += level->key->is_sub_page;
        guessed |= !level->key->is_sub_page && !(level->key->subfile_type & SUBFILE_REDUCED);
    }
    if (guessed && strcmp(series->kind, "generic") == 0 && c->source.level == 0)
        conversion_lose(c, "smaller pages that are not marked as overviews are left out");
    for (size_t i = 0; i < catalog->count; i++)
        s.sub_levels += catalog->series[i]->base.key->is_sub_page;
    wpx_status status = survey_pages(&s, &series->base, error);
    free(s.usual);
    report_survey(&s);
    return status;
}

/* The caller who names a page, or another series than the first, needs no warning of the rest. */
static wpx_status check_other_pages(conversion *c, const tiff_part *part, wpx_error *error)
{
    tiff_state *file = tiff_state_of(c->source.file);
    if (!part->series) {
        if (c->in_place)
            TRY(tiff_walk(&file->tiff, 2, error));
        if (c->in_place && (file->tiff.link_count > 1 || part->level->key->sub_pages.count > 0))
            conversion_lose(c, "only one of its pages is written");
        return WPX_OK;
    }
    TRY(tiff_find_series(file, SIZE_MAX, error));
    size_t others = file->catalog.count - 1;
    /* The mask band and its levels are series too. */
    for (size_t i = 0; c->mask && i < file->catalog.count; i++) {
        const tiff_level *base = &file->catalog.series[i]->base;
        others -= base->key->subfile_type & SUBFILE_MASK && base->page_count == 1;
    }
    if (others > 0 && ((c->source.series == 0 && !c->source.mask) || c->in_place))
        conversion_lose(c, "only series %zu of its %zu is written", c->source.series,
                        file->catalog.count);
    if (file->catalog.has_unreadable_pages)
        conversion_lose(c, "damaged pages outside the series are left out");
    return WPX_OK;
}

/* keep_tags does this for a TIFF, and keep_metadata names the georeferencing. */
/* Names the tags that a file of one image has no place for. */
static void name_other_tags(conversion *c, const tiff_directory *directory)
{
    tag_names names = {0};
    for (size_t i = 0; i < directory->count; i++) {
        tiff_entry entry = directory_entry(directory, i);
        bool is_geo = metadata_is_map(&c->metadata) &&
                      (is_model_tag(entry.code) || entry.code == TAG_RPC ||
                       (entry.code >= TAG_GEO_KEYS && entry.code <= TAG_GEO_TEXT));
        if (entry.readable && entry.count && !is_geo && entry.code != TAG_SOFTWARE &&
            (!is_storage_tag(entry.code) || entry.code == TAG_IMAGEJ_DATA))
            tag_names_add(&names, entry.code);
    }
    if (names.text[0])
        conversion_lose(c, "tags left out: %s", names.text);
}

/* The new file holds nodata as one number. Some writers give one for each band, or a word. */
static wpx_status check_nodata(conversion *c, const page_record *first, wpx_error *error)
{
    static const char spaces[] = " \t\r\n";
    char text[LONGEST_NUMBER + 1] = "";
    tiff_entry entry;
    TRY(record_find(first, TAG_NODATA, &entry, error));
    TRY(entry_read(first->file, &entry, min_size(entry_bytes(&entry), LONGEST_NUMBER), text,
                   error));
    const char *word = text + strspn(text, spaces), *rest = word + strcspn(word, spaces);
    double number;
    if (*word && (!text_real(word, &number) || rest[strspn(rest, spaces)]))
        conversion_lose(c, "a nodata that is not one number is not kept whole");
    return WPX_OK;
}

static wpx_status check_locked(conversion *c, wpx_error *error)
{
    tiff_part part;
    TRY(tiff_find_part(tiff_state_of(c->source.file), &c->source, &part, error));
    TRY(check_other_pages(c, &part, error));
    const page_record *first = tiff_part_first(&part);
    TRY(check_nodata(c, first, error));
    bool has_hidden_text;
    TRY(find_hidden_text(first, &has_hidden_text, error));
    tiff_directory directory;
    TRY(directory_read(first->file, first->directory, first->page.number, &directory, error));
    tiff_entry palette = directory_find(&directory, TAG_PALETTE, 0);
    if (palette.count && first->page.photometric != PHOTOMETRIC_PALETTE && !c->writing.colormap)
        conversion_lose(c, "the colour table (ColorMap) of a page without a palette is left out");
    if (has_hidden_text)
        conversion_lose(c, "descriptions after the second, or after a NUL, are left out");
    if (c->writing.format != WPX_FORMAT_TIFF)
        name_other_tags(c, &directory);
    return part.series ? check_own_pages(c, part.series, error) : WPX_OK;
}

wpx_status check_pages(conversion *c, wpx_error *error)
{
    wpx_file *file = c->source.file;
    if (c->has_more_pictures)
        conversion_lose(c, "only the first of its pictures is written");
    if (!tiff_state_of(file))
        return WPX_OK;
    TRY(file_lock(file, error));
    wpx_status status = check_locked(c, error);
    file_unlock(file);
    if (status != WPX_OK)
        error_prefix(error, file_name(file));
    return status;
}
