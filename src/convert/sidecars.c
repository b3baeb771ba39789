/* Finds the files beside a source from which GDAL would take its place or its mask. They are not
 * read, so the new file lacks what they say. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"
#include "convert/conversion.h"
#include "source/source.h"

/* Puts together the first `stem` characters of a path and a suffix, and looks for that file. */
static bool find(const char *path, size_t stem, const char *suffix, char found[PATH_MAX])
{
    struct stat facts;
    int length = snprintf(found, PATH_MAX, "%.*s%s", (int)stem, path, suffix);
    return length > 0 && length < PATH_MAX && stat(found, &facts) == 0 && S_ISREG(facts.st_mode);
}

/* That of a.tif is a.tfw, a.tifw or a.wld. */
static bool find_world_file(const char *path, char found[PATH_MAX])
{
    const char *dot = strrchr(path, '.');
    size_t length = strlen(path);
    if (!dot || strchr(dot, '/') || !dot[1])
        return false;
    bool upper = path[length - 1] >= 'A' && path[length - 1] <= 'Z';
    const char brief[] = {'.', dot[1], path[length - 1], upper ? 'W' : 'w', '\0'};
    return find(path, (size_t)(dot - path), brief, found) || find(path, length, brief + 3, found) ||
           find(path, (size_t)(dot - path), upper ? ".WLD" : ".wld", found);
}

/* Most .aux.xml files hold only the statistics that a viewer has computed. */
static bool says_more_than_statistics(const char *path)
{
    static const char *const elements[] = {
        "<SRS",         "<GeoTransform",  "<GCPList",
        "<NoDataValue", "<Scale",         "<Offset",
        "<ColorTable",  "<CategoryNames", "<GDALRasterAttributeTable"};
    FILE *file = fopen(path, "rbe");
    char *text = file ? malloc(MIB + 1) : NULL;
    bool says = false;
    if (text)
        text[fread(text, 1, MIB, file)] = '\0';
    for (size_t i = 0; text && i < COUNT_OF(elements); i++)
        says |= strstr(text, elements[i]) != NULL;
    free(text);
    if (file)
        (void)fclose(file);
    return says;
}

static void warn_of(conversion *c, const char *path)
{
    const char *slash = strrchr(path, '/');
    conversion_warn(c, "what %s says is left out, as sidecar files are not read",
                    slash ? slash + 1 : path);
}

void check_sidecars(conversion *c)
{
    const char *path = file_source(c->source.file)->path;
    char found[PATH_MAX];
    if (!path || c->in_place)
        return;
    if (!c->metadata.has_transform && find_world_file(path, found))
        warn_of(c, found);
    if (find(path, strlen(path), ".aux.xml", found) && says_more_than_statistics(found))
        warn_of(c, found);
    if (!c->writing.mask && find(path, strlen(path), ".msk", found))
        warn_of(c, found);
}
