/* ScanImage's BigTIFF files, whose header has the settings of the acquisition. Its pages are
 * channels, then frames, then slices. Older files are generic stacks. */
#include "base/error.h"
#include "format/tiff/series.h"
#include "format/tiff/tags.h"
#include "format/tiff/text.h"

enum { MAGIC = 0x07030301, HEADER_AT = 16, SETTINGS_AT = 32 };

/* Counts the numbers of a MATLAB value such as 2 or [1;2;4]. */
static uint64_t count_numbers(const char *value)
{
    uint64_t count = 0;
    while (value && *(value += strcspn(value, "0123456789\r\n")) >= '0') {
        value += strspn(value, "0123456789");
        count++;
    }
    return count;
}

wpx_status find_scanimage(tiff_catalog *catalog, page_record *first, wpx_error *error)
{
    tiff_file *file = catalog->file;
    uint32_t header[3];
    const char *settings = NULL;
    bool named = false;
    if (file->big_tiff)
        TRY(record_text_starts(first, TAG_SOFTWARE, "SI.", &named, error));
    if (!named)
        return WPX_OK;
    TRY(read_header_numbers(file, HEADER_AT, COUNT_OF(header), header, error));
    if (header[0] == MAGIC && (header[1] == 3 || header[1] == 4))
        TRY(keep_header_text(file, SETTINGS_AT, header[2], &settings, error));
    uint64_t channels = count_numbers(text_setting(settings, '\n', "SI.hChannels.channelSave"));
    TRY(tiff_walk(file, UINT64_MAX, error));
    if (channels == 0 || file->link_count % channels != 0)
        return WPX_OK;
    /* The setting is Inf for a run without end, and a run that was stopped fills no whole slices.
     */
    int64_t steps = (int64_t)(file->link_count / channels);
    int64_t frames =
        text_integer(text_setting(settings, '\n', "SI.hStackManager.framesPerSlice"), 0);
    frames = frames > 0 && steps % frames == 0 ? frames : steps;
    named_shape shape = {0};
    shape_add(&shape, 'Z', steps / frames);
    shape_add(&shape, 'T', frames);
    shape_add(&shape, 'C', (int64_t)channels);
    shape_add_page(&shape, &first->page);
    tiff_level level = {.order = PAGES_CHAINED, .step = 1};
    return level_shape(&level, &shape, first) ? catalog_add(catalog, "scanimage", "", &level, error)
                                              : WPX_OK;
}
