/* OME-XML for one image, after the schema of June 2016. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "format/tiff/tags.h"
#include "format/tiff/write/tag_set.h"

#define SCHEMA "http://www.openmicroscopy.org/Schemas/OME/2016-06"

wpx_status check_channel_names(const tiff_plan *plan, const wpx_metadata *metadata,
                               wpx_error *error)
{
    size_t channels = (size_t)plan_length(plan, 'C'), names = metadata->channel_name_count;
    if (names == 0 || names == channels)
        return WPX_OK;
    return FAIL(error, WPX_ERROR_ARGUMENT,
                "there are %zu channel names, but axes \"%s\" have %zu along a C before the rows",
                names, plan->axes, channels);
}

static wpx_status put_step(draft *xml, const wpx_metadata *metadata, char axis, const char *name,
                           wpx_error *error)
{
    const char *unit;
    double step = metadata_step(metadata, axis, &unit), metres;
    if (step == 0)
        return WPX_OK;
    draft_print(xml, " %s=\"", name);
    draft_real(xml, step);
    draft_text(xml, "\"");
    if (!unit)
        return WPX_OK;
    const char *symbol = axis == 'T' ? time_unit(unit) : length_unit(unit, &metres);
    if (!symbol)
        return FAIL(error, WPX_ERROR_ARGUMENT,
                    "\"%.60s\" is no unit for %c in OME-TIFF; use one such as %s", unit, axis,
                    axis == 'T' ? "ms, s or min" : "nm, µm or mm");
    draft_print(xml, " %sUnit=\"%s\"", name, symbol);
    return WPX_OK;
}

static wpx_status open_pixels(draft *xml, const tiff_plan *plan, const wpx_metadata *metadata,
                              wpx_error *error)
{
    const char *type = plan->dtype == WPX_FLOAT32      ? "float"
                       : plan->dtype == WPX_FLOAT64    ? "double"
                       : plan->dtype == WPX_COMPLEX64  ? "complex"
                       : plan->dtype == WPX_COMPLEX128 ? "double-complex"
                       : plan->dtype == WPX_BOOL       ? "bit"
                                                       : wpx_dtype_name(plan->dtype);
    /* The fastest axis comes first. */
    char order[WPX_MAX_DIMS + 4] = "";
    size_t count = 0;
    for (int i = plan->page_axes - 1; i >= 0; i--)
        order[count++] = plan->axes[i];
    for (const char *letter = "CZT"; *letter; letter++)
        if (!strchr(order, *letter))
            order[count++] = *letter;
    draft_print(xml,
                "<Pixels ID=\"Pixels:0\" DimensionOrder=\"XY%s\" Type=\"%s\" SizeX=\"%u\" "
                "SizeY=\"%u\" SizeC=\"%" PRId64 "\" SizeZ=\"%" PRId64 "\" SizeT=\"%" PRId64
                "\" Interleaved=\"%s\" BigEndian=\"false\"",
                order, type, plan->levels[0].width, plan->levels[0].height,
                plan_length(plan, 'C') * plan->planes * plan->samples, plan_length(plan, 'Z'),
                plan_length(plan, 'T'), plan->samples > 1 ? "true" : "false");
    TRY(put_step(xml, metadata, 'X', "PhysicalSizeX", error));
    TRY(put_step(xml, metadata, 'Y', "PhysicalSizeY", error));
    TRY(put_step(xml, metadata, 'Z', "PhysicalSizeZ", error));
    TRY(put_step(xml, metadata, 'T', "TimeIncrement", error));
    draft_text(xml, ">");
    return WPX_OK;
}

wpx_status add_ome_tags(const tiff_plan *plan, const wpx_metadata *metadata, const char *name,
                        tag_set *set, wpx_error *error)
{
    TRY(check_channel_names(plan, metadata, error));
    draft xml = {0};
    draft_text(&xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?><OME xmlns=\"" SCHEMA "\" "
                     "xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" "
                     "xsi:schemaLocation=\"" SCHEMA " " SCHEMA "/ome.xsd\" "
                     "Creator=\"warpix " WPX_VERSION "\"><Image ID=\"Image:0\"");
    if (name && *name) {
        draft_text(&xml, " Name=\"");
        draft_xml(&xml, name);
        draft_text(&xml, "\"");
    }
    draft_text(&xml, ">");
    if (metadata->description) {
        draft_text(&xml, "<Description>");
        draft_xml(&xml, metadata->description);
        draft_text(&xml, "</Description>");
    }
    wpx_status status = open_pixels(&xml, plan, metadata, error);
    for (int64_t i = 0, count = plan_length(plan, 'C'); i < count; i++) {
        draft_print(&xml, "<Channel ID=\"Channel:0:%" PRId64 "\" SamplesPerPixel=\"%u\"", i,
                    plan->planes * plan->samples);
        if (metadata->channel_name_count && metadata->channel_names[i]) {
            draft_text(&xml, " Name=\"");
            draft_xml(&xml, metadata->channel_names[i]);
            draft_text(&xml, "\"");
        }
        draft_text(&xml, "><LightPath/></Channel>");
    }
    draft_print(&xml, "<TiffData IFD=\"0\" PlaneCount=\"%zu\"/></Pixels></Image></OME>",
                plan->pages);
    tag_set_take(set, ON_FIRST_PAGE, TAG_DESCRIPTION, FIELD_ASCII, &xml);
    return status;
}
