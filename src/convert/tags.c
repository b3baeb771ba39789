/* The tags that say what the samples mean, and those that only describe the image. */
#include "format/tiff/tags.h"

#include <stdio.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "format/tiff/file.h"
#include "format/tiff/text.h"

#define MOST_KEPT_TAGS 256

typedef enum tag_fate { REWRITTEN, COPIED, LOST } tag_fate;

typedef struct tag_list {
    conversion *c;
    wpx_tag_value *tags;
    size_t count;
    bool is_one_page; /* the source is */
} tag_list;

static bool has_tag(const tag_list *list, uint16_t code)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->tags[i].code == code)
            return true;
    return false;
}

static void add(tag_list *list, uint16_t code, uint16_t type, uint64_t count, const void *values)
{
    if (!has_tag(list, code))
        list->tags[list->count++] = (wpx_tag_value){code, type, count, values};
}

static bool is_among(uint16_t code, const uint16_t *ranges, size_t count)
{
    for (size_t i = 0; i < count; i += 2)
        if (code >= ranges[i] && code <= ranges[i + 1])
            return true;
    return false;
}

bool is_storage_tag(uint16_t code)
{
    /* Each pair is a first and a last code. */
    static const uint16_t storage[] = {
        254, 262, 266, 266, 270,   270,   273,   274,   277,   279,   282,   284,   288,   289,
        292, 293, 296, 296, 317,   317,   320,   320,   322,   330,   338,   339,   347,   347,
        512, 521, 529, 532, 32995, 32998, 34675, 34675, 42113, 42113, 50674, 50674, 50838, 50839};
    return is_among(code, storage, COUNT_OF(storage));
}

bool is_model_tag(uint16_t code)
{
    return code == TAG_MODEL_SCALE || code == TAG_MODEL_TIEPOINTS || code == TAG_MODEL_MATRIX;
}

void tag_names_add(tag_names *names, uint16_t code)
{
    char number[8];
    (void)snprintf(number, sizeof number, "%u", code);
    const char *name = tag_name(code) ? tag_name(code) : number;
    size_t length = strlen(names->text), room = sizeof names->text - length;
    if (names->is_full)
        return;
    names->is_full = strlen(name) + sizeof ", , ..." > room;
    (void)snprintf(names->text + length, room, "%s%s", length ? ", " : "",
                   names->is_full ? "..." : name);
}

/* A tag that we do not know may hold offsets into the old file, or claim a vendor's layout. */
static tag_fate fate_of(const tag_list *list, const tiff_entry *entry)
{
    static const uint16_t descriptive[] = {269,   272,   285,   287,   305,   306,   315,
                                           316,   318,   319,   700,   700,   33432, 33432,
                                           33723, 33723, 50908, 50909, 65000, 65399};
    static const uint16_t of_values[] = {263, 265, 280, 281, 290, 291, 301,
                                         301, 321, 321, 332, 337, 340, 341};
    const conversion *c = list->c;
    uint16_t code = entry->code;
    if (is_storage_tag(code))
        return REWRITTEN;
    if (code >= TAG_GEO_KEYS && code <= TAG_GEO_TEXT)
        return REWRITTEN;
    /* A copied tag goes to every page. */
    if (code == TAG_PAGE_NUMBER)
        return list->is_one_page ? COPIED : LOST;
    if (is_model_tag(code) && (c->metadata.has_transform || c->metadata.control_point_count))
        return REWRITTEN;
    if (code == TAG_RPC && entry->count == WPX_RPC_COUNT)
        return REWRITTEN;
    /* A copy also keeps what is not read of this tag. */
    if (code == TAG_GDAL_METADATA)
        return keeps_samples(c) && keeps_values(c) && keeps_places(c) && !c->own_bands ? COPIED
                                                                                       : REWRITTEN;
    if (is_model_tag(code) || code == TAG_RPC)
        return keeps_places(c) && !c->source.level ? COPIED : LOST;
    /* These state the size of a pixel. */
    if ((code == TAG_FEI_SFEG || code == TAG_FEI_HELIOS || code == TAG_ZEISS_SEM) &&
        (!keeps_places(c) || c->own_sizes))
        return LOST;
    if (is_among(code, of_values, COUNT_OF(of_values)))
        return keeps_samples(c) && keeps_values(c) ? COPIED : LOST;
    bool plain = entry->type != FIELD_IFD && entry->type < FIELD_LONG8;
    return plain && (is_among(code, descriptive, COUNT_OF(descriptive)) ||
                     (entry->type == FIELD_ASCII && !tag_name(code) && code < 50000))
               ? COPIED
               : LOST;
}

static wpx_status copy(tag_list *list, const page_record *record, const tiff_entry *entry,
                       wpx_error *error)
{
    conversion *c = list->c;
    void *values = file_arena_take(&c->arena, entry_bytes(entry) + 1, 1);
    if (!values)
        return FAIL_MEMORY(error);
    TRY(entry_read_native(record->file, entry, values, error));
    if (entry->code == TAG_SOFTWARE && software_claims_layout(values)) {
        conversion_warn(c, "the Software tag is left out, as it stands for its vendor's layout");
        return WPX_OK;
    }
    if (entry->code == TAG_XMP && memmem(values, entry_bytes(entry), "<iScan", 6)) {
        conversion_lose(c, "Ventana's XML is left out, as it lays out the old file");
        return WPX_OK;
    }
    add(list, entry->code, entry->type, entry->count, values);
    return WPX_OK;
}

static wpx_status copy_all(tag_list *list, const page_record *record, wpx_error *error)
{
    tiff_directory directory;
    tag_names lost = {0};
    size_t room = list->count + MOST_KEPT_TAGS - 8;
    TRY(directory_read(record->file, record->directory, record->page.number, &directory, error));
    for (size_t i = 0; i < directory.count; i++) {
        tiff_entry entry = directory_entry(&directory, i);
        if (!entry.readable || !entry.count || has_tag(list, entry.code))
            continue;
        tag_fate fate = fate_of(list, &entry);
        if (fate == COPIED && list->count < room) {
            TRY(tiff_spend(record->file, entry_bytes(&entry), record->page.number, error));
            TRY(copy(list, record, &entry, error));
        } else if (fate != REWRITTEN) {
            tag_names_add(&lost, entry.code);
        }
    }
    if (lost.text[0])
        conversion_lose(list->c, "tags left out: %s", lost.text);
    return WPX_OK;
}

/* Indices of fewer bits become whole bytes, for which the palette has to be longer. */
wpx_status keep_palette(conversion *c, const file_page *page, wpx_error *error)
{
    if (!page->palette)
        return WPX_OK;
    if (!keeps_values(c) || c->whole.dtype != page->dtype ||
        (page->dtype != WPX_UINT8 && page->dtype != WPX_UINT16)) {
        conversion_lose(c, "the palette is left out; a mode turns the indices into colours");
        return WPX_OK;
    }
    size_t from = (size_t)1 << page->value_bits, to = page->dtype == WPX_UINT16 ? 65536 : 256;
    uint16_t *palette = file_arena_take(&c->arena, 3 * to, sizeof *palette);
    if (!palette)
        return FAIL_MEMORY(error);
    for (size_t colour = 0; colour < 3; colour++)
        memcpy(palette + colour * to, page->palette + colour * from,
               min_size(from, to) * sizeof *palette);
    c->writing.photometric = WPX_PHOTOMETRIC_PALETTE;
    c->writing.colormap = palette;
    c->writing.colormap_count = 3 * to;
    return WPX_OK;
}

/* Only the first extra sample can be written as alpha. */
static wpx_status check_later_alpha(conversion *c, const file_page *page, wpx_error *error)
{
    if (page->extra_samples < 2 || !tiff_state_of(c->source.file))
        return WPX_OK;
    size_t count;
    uint64_t *kinds = file_arena_take(&c->arena, page->extra_samples, sizeof *kinds);
    if (!kinds)
        return FAIL_MEMORY(error);
    TRY(record_numbers(record_of(page), TAG_EXTRA_SAMPLES, kinds, page->extra_samples, &count,
                       error));
    while (count > 1 && kinds[count - 1] == 0)
        count--;
    if (count > 1)
        conversion_lose(c, "extra sample %zu is no longer marked as alpha", count);
    return WPX_OK;
}

void warn_of_widened_samples(conversion *c, const file_page *page)
{
    if (!c->writing.colormap && page->value_bits < 8 * wpx_dtype_size(page->dtype) &&
        c->whole.dtype == page->dtype && page->dtype < WPX_FLOAT16 && page->dtype != WPX_BOOL &&
        keeps_values(c))
        conversion_warn(c, "%u-bit samples keep their values as %s, and so may look different",
                        page->value_bits, wpx_dtype_name(page->dtype));
}

static wpx_status keep_meaning(conversion *c, wpx_error *error)
{
    const file_page *page = c->plan.array.key;
    wpx_write_options *writing = &c->writing;
    if (!keeps_samples(c) || writing->photometric || writing->colormap)
        return WPX_OK;
    uint32_t samples = page->samples * page->planes, colours = 1;
    uint16_t meaning = page->photometric;
    if (meaning == PHOTOMETRIC_YCBCR && (samples == 1 || page_gives_samples(page)))
        meaning = samples == 1 ? PHOTOMETRIC_BLACK_IS_ZERO : PHOTOMETRIC_RGB;
    writing->photometric = WPX_PHOTOMETRIC_MINISBLACK;
    if (meaning == PHOTOMETRIC_WHITE_IS_ZERO) {
        writing->photometric = WPX_PHOTOMETRIC_MINISWHITE;
    } else if (meaning == PHOTOMETRIC_RGB && samples >= 3) {
        writing->photometric = WPX_PHOTOMETRIC_RGB;
        colours = 3;
    } else if (meaning == PHOTOMETRIC_CMYK && samples >= 4) {
        writing->photometric = WPX_PHOTOMETRIC_CMYK;
        colours = 4;
    } else if (meaning == PHOTOMETRIC_PALETTE) {
        TRY(keep_palette(c, page, error));
    } else if (meaning > PHOTOMETRIC_PALETTE) {
        conversion_lose(c, "samples of photometric interpretation %u become plain channels",
                        meaning);
    }
    warn_of_widened_samples(c, page);
    /* The metadata's meanings say which samples are alpha, and may give grey ones a colour. */
    if (c->metadata.band_meanings && meaning != PHOTOMETRIC_WHITE_IS_ZERO) {
        if (!writing->colormap)
            writing->photometric = WPX_PHOTOMETRIC_DEFAULT;
        return WPX_OK;
    }
    if (!writing->alpha && page->extra_samples && samples > colours)
        writing->alpha = page->alpha == 1   ? WPX_ALPHA_PREMULTIPLIED
                         : page->alpha == 2 ? WPX_ALPHA_STRAIGHT
                                            : WPX_ALPHA_NONE;
    return check_later_alpha(c, page, error);
}

/* ImageJ's labels, tables and overlays belong to the planes and pixels as they are. */
static wpx_status find_imagej_items(conversion *c, const page_record *record, wpx_error *error)
{
    tiff_entry sizes, data;
    TRY(record_find(record, TAG_IMAGEJ_SIZES, &sizes, error));
    TRY(record_find(record, TAG_IMAGEJ_DATA, &data, error));
    c->has_imagej_items = sizes.count && data.count;
    if (!c->has_imagej_items || record->file->big_endian || c->source.index_count ||
        c->source.by_page || c->reading.layout || c->writing.axes || c->metadata.description ||
        c->own_names || !keeps_places(c) || !keeps_values(c))
        return WPX_OK;
    tag_list items = {.c = c, .tags = c->imagej_items};
    TRY(copy(&items, record, &sizes, error));
    return copy(&items, record, &data, error);
}

static wpx_status gather(tag_list *list, wpx_error *error)
{
    const uint16_t *orientation = &list->c->plan.array.key->orientation;
    if (!list->c->reading.orient && *orientation > 1)
        add(list, TAG_ORIENTATION, FIELD_SHORT, 1, orientation);
    tiff_state *state = tiff_state_of(list->c->source.file);
    if (!state)
        return WPX_OK;
    tiff_part part;
    TRY(tiff_find_part(state, &list->c->source, &part, error));
    const page_record *first = tiff_part_first(&part);
    TRY(find_imagej_items(list->c, first, error));
    TRY(keep_heights(list->c, first, error));
    const model_tags *model = &list->c->model;
    for (const wpx_tag_value *tag = model->tags; tag < model->tags + model->count; tag++)
        add(list, tag->code, tag->type, tag->count, tag->values);
    list->is_one_page = part.level->page_count == 1;
    return copy_all(list, first, error);
}

wpx_status keep_tags(conversion *c, wpx_error *error)
{
    wpx_write_options *writing = &c->writing;
    if (writing->tag_count && !writing->tags)
        return FAIL(error, WPX_ERROR_ARGUMENT, "there is a tag_count but no tags");
    TRY(keep_meaning(c, error));
    tag_list list = {.c = c};
    list.tags = file_arena_take(&c->arena, writing->tag_count + MOST_KEPT_TAGS, sizeof *list.tags);
    if (!list.tags)
        return FAIL_MEMORY(error);
    for (; list.count < writing->tag_count; list.count++)
        list.tags[list.count] = writing->tags[list.count];
    wpx_file *file = c->source.file;
    TRY(file_lock(file, error));
    wpx_status status = gather(&list, error);
    file_unlock(file);
    writing->tags = list.tags;
    writing->tag_count = list.count;
    return status;
}
