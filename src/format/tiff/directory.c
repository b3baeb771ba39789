#include "format/tiff/directory.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sizes.h"
#include "format/tiff/tags.h"

enum { LONG = 4, RATIONAL = 5, SIGNED_RATIONAL = 10, FLOAT = 11, DOUBLE = 12, LONG8 = 16 };

#define HALF_BYTES 4
/* The first directory's values are kept with the file if they end within this of its start. */
#define NEAR_BYTES (4 * KIB)

static size_t type_size(uint16_t type)
{
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};
    return type < COUNT_OF(sizes) ? sizes[type] : 0;
}

static size_t offset_size(const tiff_file *file)
{
    return file->big_tiff ? 8 : 4;
}

static size_t entry_size(const tiff_file *file)
{
    return 4 + 2 * offset_size(file);
}

reader tiff_reader(const tiff_file *file, const void *bytes, size_t size)
{
    return (reader){.at = bytes, .left = size, .little_endian = !file->big_endian};
}

uint64_t read_wide(reader *from, size_t size)
{
    if (size <= 4)
        return read_number(from, size);
    uint64_t first = read_number(from, 4), second = read_number(from, 4);
    return from->little_endian ? second << 32 | first : first << 32 | second;
}

double read_double(reader *from)
{
    uint64_t bits = read_wide(from, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

bool tiff_probe(const uint8_t *start, size_t size)
{
    static const char signatures[][5] = {"II*\0", "MM\0*", "II+\0", "MM\0+"};
    for (size_t i = 0; size >= 2 && i < COUNT_OF(signatures); i++)
        if (memcmp(start, signatures[i], min_size(size, 4)) == 0)
            return true;
    return false;
}

/* Takes the first link as one of 8 bytes, if it then leads to a directory with NDPI's mark. */
static wpx_status try_high_halves(tiff_file *file, uint64_t high, wpx_error *error)
{
    uint64_t first = high << 32 | file->next;
    tiff_directory directory;
    wpx_error fault;
    file->high_halves = true;
    wpx_status status = directory_read(file, first, 0, &directory, &fault);
    file->high_halves =
        status == WPX_OK && directory_find(&directory, TAG_NDPI_VERSION, 0).count > 0;
    if (file->high_halves)
        file->next = first;
    return status == WPX_OK || status == WPX_ERROR_CORRUPT || status == WPX_ERROR_LIMIT
               ? WPX_OK
               : error_copy(error, &fault);
}

wpx_status tiff_start(tiff_file *file, bool *is_tiff, wpx_error *error)
{
    reader header = {0};
    TRY(source_peek(file->source, 0, 16, &header.at, &header.left, error));
    *is_tiff = tiff_probe(header.at, header.left);
    if (!*is_tiff)
        return WPX_OK;
    header.little_endian = read_u16(&header) == ('I' << 8 | 'I');
    file->big_endian = !header.little_endian;
    file->big_tiff = read_u16(&header) == 43;
    bool usual = !file->big_tiff || (read_u16(&header) == 8 && read_u16(&header) == 0);
    file->next = read_wide(&header, offset_size(file));
    if (header.overrun)
        return FAIL(error, WPX_ERROR_CORRUPT, "the file is truncated within its TIFF header");
    if (!usual)
        return FAIL(error, WPX_ERROR_CORRUPT, "the BigTIFF header does not declare 8-byte offsets");
    if (!file->big_tiff && !file->big_endian && file->source->size > UINT32_MAX)
        TRY(try_high_halves(file, read_number(&header, HALF_BYTES), error));
    if (file->next == 0)
        return FAIL(error, WPX_ERROR_CORRUPT, "the TIFF file has no pages");
    return WPX_OK;
}

wpx_status tiff_spend(tiff_file *file, uint64_t bytes, uint64_t page, wpx_error *error)
{
    file->spent += bytes;
    if (file->spent / 4 > file->source->size + MIB)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": the file's directories and their values overlap", page);
    return WPX_OK;
}

wpx_status tiff_check_count(const tiff_file *file, uint64_t count, const char *what,
                            wpx_error *error)
{
    if (count < file->limits.pages)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_LIMIT,
                "the file has more than %" PRIu64 " %s; max_pages raises the limit",
                file->limits.pages, what);
}

wpx_status tiff_check_metadata(const tiff_file *file, uint16_t code, uint64_t bytes,
                               wpx_error *error)
{
    if (bytes <= file->limits.metadata_bytes)
        return WPX_OK;
    const char *name = tag_name(code);
    return FAIL(error, WPX_ERROR_LIMIT,
                "tag %u (%s) holds %" PRIu64 " bytes, above the limit of %" PRIu64
                "; max_metadata_bytes raises it",
                code, name ? name : "unknown", bytes, file->limits.metadata_bytes);
}

/* An offset that leads into other data also gives a large count. That is damage, which salvage can
 * deal with and a higher limit cannot, so the first entries' types tell the two apart. */
static wpx_status refuse_tags(tiff_file *file, uint64_t entries, uint64_t count, uint64_t page,
                              wpx_error *error)
{
    size_t sample = min_size(count, 16), typed = 0;
    if (tiff_holds(file, entries, multiply_saturating(count, entry_size(file)))) {
        tiff_directory start = {.file = file};
        TRY(source_peek(file->source, entries, sample * entry_size(file), &start.entries,
                        &start.bytes, error));
        for (size_t i = 0; i < sample; i++)
            typed += type_size(directory_entry(&start, i).type) > 0;
    }
    if (2 * typed <= sample)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": its directory claims %" PRIu64
                    " tags that it does not have: the file is truncated or damaged",
                    page, count);
    return FAIL(error, WPX_ERROR_LIMIT,
                "page %" PRIu64 ": its directory has %" PRIu64 " tags, above the limit of %" PRIu64
                "; max_tags raises it",
                page, count, file->limits.tags);
}

static wpx_status refuse_missing_link(uint64_t page, wpx_error *error)
{
    return FAIL(error, WPX_ERROR_CORRUPT,
                "page %" PRIu64 ": the file is truncated before the link to a next page", page);
}

wpx_status directory_read(tiff_file *file, uint64_t offset, uint64_t page,
                          tiff_directory *directory, wpx_error *error)
{
    *directory = (tiff_directory){0};
    size_t count_size = file->big_tiff ? 8 : 2;
    if (offset < 2 * offset_size(file))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": its directory lies within the file's header", page);
    reader from = tiff_reader(file, NULL, 0);
    TRY(source_peek(file->source, offset, count_size, &from.at, &from.left, error));
    uint64_t count = read_wide(&from, count_size);
    if (from.overrun)
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": its directory at byte %" PRIu64
                    " lies past the end of the file (%zu bytes), which is truncated or damaged",
                    page, offset, file->source->size);
    /* The second test keeps the product below from overflowing. */
    if (count > file->limits.tags || count > SIZE_MAX / 2 / entry_size(file))
        return refuse_tags(file, offset + count_size, count, page, error);
    size_t link_size = file->high_halves ? 2 * HALF_BYTES : offset_size(file);
    size_t halves_size = file->high_halves ? count * HALF_BYTES : 0;
    size_t bytes = count_size + count * entry_size(file) + link_size + halves_size;
    TRY(source_peek(file->source, offset, bytes, &from.at, &from.left, error));
    read_bytes(&from, count_size);
    const uint8_t *entries = read_bytes(&from, count * entry_size(file));
    /* A file of one page may end without the offset of a next one. */
    bool ends_here = entries && from.left == 0 && page == 0;
    uint64_t next = read_wide(&from, link_size);
    bool lacks_link = from.overrun && !ends_here;
    const uint8_t *halves = halves_size ? read_bytes(&from, halves_size) : NULL;
    if (!entries || (halves_size && !halves))
        return FAIL(error, WPX_ERROR_CORRUPT,
                    "page %" PRIu64 ": the file is truncated within its directory of %" PRIu64
                    " tags",
                    page, count);
    if (lacks_link && file->strict)
        return refuse_missing_link(page, error);
    *directory =
        (tiff_directory){file, entries, count, bytes, from.overrun ? 0 : next, lacks_link, halves};
    return WPX_OK;
}

/* Only a link that leads back can close a loop, so most files never need the map. */
static wpx_status check_for_loop(tiff_file *file, wpx_error *error)
{
    if (file->next > file->furthest)
        return WPX_OK;
    while (file->seen.count < file->link_count) {
        void **seen = map_place(file->arena, &file->seen, file->links[file->seen.count].offset);
        if (!seen)
            return FAIL_MEMORY(error);
        *seen = file;
    }
    if (!map_find(&file->seen, file->next))
        return WPX_OK;
    return FAIL(error, WPX_ERROR_CORRUPT,
                "page %" PRIu64 ": the directories form a loop, back to byte %" PRIu64,
                file->link_count, file->next);
}

/* Ends the chain at damage as tifffile does, unless the file is strict. The first directory has to
 * be sound in any case. */
static wpx_status end_chain(tiff_file *file, const wpx_error *damage, wpx_error *error)
{
    if (file->strict || file->link_count == 0 || damage->status != WPX_ERROR_CORRUPT)
        return error_copy(error, damage);
    file->bad_link = file_arena_text(file->arena, damage->message, strlen(damage->message));
    if (!file->bad_link)
        return FAIL_MEMORY(error);
    file->next = 0;
    return WPX_OK;
}

/* Keeps the values that were read along with the first directory, which is at file->next. Writers
 * usually put them right behind it, so a small file's tags and strip tables need no further read.
 */
static wpx_status keep_near_values(tiff_file *file, const tiff_directory *directory,
                                   wpx_error *error)
{
    const uint8_t *peeked;
    size_t size;
    TRY(source_peek(file->source, file->next, directory->bytes, &peeked, &size, error));
    uint64_t start = file->next + directory->bytes, end = start;
    for (size_t i = 0; i < directory->count; i++) {
        tiff_entry entry = directory_entry(directory, i);
        if (entry.readable && !entry.inside &&
            entry.offset + entry_bytes(&entry) <= file->next + min_size(size, NEAR_BYTES))
            end = max_size(end, entry.offset + entry_bytes(&entry));
    }
    if (end == start)
        return WPX_OK;
    uint8_t *kept = file_arena_take(file->arena, end - start, 1);
    if (!kept)
        return FAIL_MEMORY(error);
    file->near_values = memcpy(kept, peeked + directory->bytes, end - start);
    file->near_offset = start;
    file->near_size = end - start;
    return WPX_OK;
}

wpx_status tiff_walk(tiff_file *file, uint64_t count, wpx_error *error)
{
    while (file->link_count < count && file->next != 0) {
        uint64_t page = file->link_count;
        tiff_directory directory;
        wpx_error damage;
        if (directory_read(file, file->next, page, &directory, &damage) != WPX_OK ||
            check_for_loop(file, &damage) != WPX_OK)
            return end_chain(file, &damage, error);
        TRY(tiff_check_count(file, page, "pages", error));
        TRY(tiff_spend(file, directory.bytes, page, error));
        if (page == 0 && !source_in_memory(file->source))
            TRY(keep_near_values(file, &directory, error));
        chain_link *links = file_arena_grow(file->arena, file->links, page, sizeof *links);
        if (!links)
            return FAIL_MEMORY(error);
        file->furthest = max_size(file->furthest, file->next);
        file->links = links;
        links[file->link_count++] = (chain_link){.offset = file->next};
        file->next = directory.next;
        if (directory.lacks_link) {
            refuse_missing_link(page, &damage);
            return end_chain(file, &damage, error);
        }
    }
    return WPX_OK;
}

tiff_entry directory_entry(const tiff_directory *directory, size_t position)
{
    const tiff_file *file = directory->file;
    size_t width = offset_size(file);
    reader from =
        tiff_reader(file, directory->entries + position * entry_size(file), entry_size(file));
    tiff_entry entry = {.code = read_u16(&from)};
    entry.type = read_u16(&from);
    entry.count = read_wide(&from, width);
    memcpy(entry.field, from.at, width);
    entry.offset = read_wide(&from, width);
    uint64_t bytes = entry_bytes(&entry);
    entry.inside = bytes <= width;
    if (directory->high_halves) {
        from = tiff_reader(file, directory->high_halves + position * HALF_BYTES, HALF_BYTES);
        memcpy(entry.field + width, from.at, HALF_BYTES);
        entry.offset |= (uint64_t)read_number(&from, HALF_BYTES) << 32;
        if (entry.type == LONG && entry.count == 1 && entry.offset > UINT32_MAX)
            entry.type = LONG8;
    }
    entry.readable = type_size(entry.type) > 0 &&
                     (entry.inside || (entry.offset >= 8 && tiff_holds(file, entry.offset, bytes)));
    return entry;
}

tiff_entry directory_find(const tiff_directory *directory, uint16_t code, size_t skip)
{
    for (size_t i = 0; i < directory->count; i++) {
        const tiff_file *file = directory->file;
        reader start = tiff_reader(file, directory->entries + i * entry_size(file), sizeof code);
        if (read_u16(&start) != code)
            continue;
        tiff_entry entry = directory_entry(directory, i);
        if (entry.readable && skip-- == 0)
            return entry;
    }
    return (tiff_entry){.code = code, .inside = true};
}

uint64_t entry_bytes(const tiff_entry *entry)
{
    return multiply_saturating(entry->count, type_size(entry->type));
}

static wpx_status read_part(const tiff_file *file, const tiff_entry *entry, uint64_t from,
                            size_t size, void *to, wpx_error *error)
{
    uint64_t place = entry->offset + from - file->near_offset;
    bool is_near = place < file->near_size && size <= file->near_size - place;
    if (!entry->inside && !is_near)
        return source_read(file->source, entry->offset + from, size, to, error);
    if (size > 0)
        memcpy(to, entry->inside ? entry->field + from : file->near_values + place, size);
    return WPX_OK;
}

wpx_status entry_read(const tiff_file *file, const tiff_entry *entry, size_t size, void *to,
                      wpx_error *error)
{
    return read_part(file, entry, 0, size, to, error);
}

/* Widens stored values in place, from the last to the first. */
static inline void widen(const tiff_file *file, uint64_t *values, size_t count, size_t size)
{
    reader from = tiff_reader(file, NULL, 0);
    for (size_t i = count; i-- > 0;) {
        from.at = (const uint8_t *)values + i * size;
        from.left = size;
        values[i] = read_wide(&from, size);
    }
}

wpx_status entry_integers(const tiff_file *file, const tiff_entry *entry, uint64_t first,
                          size_t count, uint64_t *values, wpx_error *error)
{
    size_t size = type_size(entry->type);
    TRY(read_part(file, entry, first * size, count * size, values, error));
    /* Tile tables are long, and a constant size makes their loop several times as fast. */
    if (size == 4)
        widen(file, values, count, 4);
    else if (size == 8)
        widen(file, values, count, 8);
    else
        widen(file, values, count, size);
    return WPX_OK;
}

static double read_real(reader *from, uint16_t type)
{
    if (type == DOUBLE)
        return read_double(from);
    if (type != RATIONAL && type != SIGNED_RATIONAL && type != FLOAT)
        return (double)read_wide(from, type_size(type));
    uint32_t first = read_number(from, 4);
    if (type == FLOAT) {
        float value;
        memcpy(&value, &first, sizeof value);
        return value;
    }
    uint32_t second = read_number(from, 4);
    if (second == 0)
        return 0;
    return type == RATIONAL ? (double)first / second : (double)(int32_t)first / (int32_t)second;
}

wpx_status entry_reals(const tiff_file *file, const tiff_entry *entry, size_t count, double *values,
                       wpx_error *error)
{
    size_t size = type_size(entry->type);
    uint8_t *stored = (uint8_t *)values;
    TRY(read_part(file, entry, 0, count * size, stored, error));
    for (size_t i = count; i-- > 0;) {
        reader from = tiff_reader(file, stored + i * size, size);
        values[i] = read_real(&from, entry->type);
    }
    return WPX_OK;
}

wpx_status entry_read_native(const tiff_file *file, const tiff_entry *entry, void *to,
                             wpx_error *error)
{
    size_t bytes = entry_bytes(entry);
    TRY(tiff_check_metadata(file, entry->code, bytes, error));
    TRY(entry_read(file, entry, bytes, to, error));
    if (file->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        return WPX_OK;
    bool pairs = entry->type == RATIONAL || entry->type == SIGNED_RATIONAL;
    size_t size = pairs ? 4 : type_size(entry->type);
    for (size_t at = 0; at < bytes; at += size)
        for (uint8_t *low = (uint8_t *)to + at, *high = low + size - 1; low < high; low++, high--) {
            uint8_t byte = *low;
            *low = *high;
            *high = byte;
        }
    return WPX_OK;
}

wpx_status entry_keep(tiff_file *file, const tiff_entry *entry, uint64_t page, const char **bytes,
                      wpx_error *error)
{
    size_t size = entry_bytes(entry);
    *bytes = NULL;
    if (size == 0)
        return WPX_OK;
    TRY(tiff_check_metadata(file, entry->code, size, error));
    TRY(tiff_spend(file, size, page, error));
    char *kept = file_arena_take(file->arena, size + 1, 1);
    if (!kept)
        return FAIL_MEMORY(error);
    TRY(entry_read(file, entry, size, kept, error));
    *bytes = kept;
    return WPX_OK;
}
