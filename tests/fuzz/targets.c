/* The targets by name. Some differ only in their seeds. */
#include "fuzz.h"

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {
    {"jpeg_header", fuzz_jpeg_header},
    {"tiff_header", fuzz_tiff_header},
    {"ome", fuzz_description},
    {"imagej", fuzz_imagej},
    {"shaped", fuzz_description},
    {"svs", fuzz_svs},
    {"scn", fuzz_svs},
    {"philips", fuzz_philips},
    {"qptiff", fuzz_qptiff},
    {"ndpi", fuzz_ndpi},
    {"geotiff", fuzz_geotiff},
    {"exif", fuzz_exif},
    {"jpeg", fuzz_jpeg},
    {"progressive", fuzz_jpeg},
    {"scan_script", fuzz_scan_script},
    {"tiff_layout", fuzz_tiff_layout},
    {"png_header", fuzz_tiff_header},
    {"png", fuzz_png},
    {"deflate_spread", fuzz_png},
    {"png_writing", fuzz_png_writing},
    {"webp", fuzz_tiff_header},
    {"jpeg_2000_header", fuzz_tiff_header},
    {"jpeg_2000", fuzz_jpeg_2000},
    {"htj2k", fuzz_jpeg_2000},
    {"packbits", fuzz_packbits},
    {"lzw", fuzz_lzw},
    {"deflate", fuzz_deflate},
    {"zstd", fuzz_zstd},
    {"zstd_writing", fuzz_zstd_writing},
};

fuzz_target *choose_target(int count, char **arguments)
{
    static const char flag[] = "--target=";
    for (int i = 1; i < count; i++)
        for (size_t t = 0; t < COUNT(targets); t++)
            if (strncmp(arguments[i], flag, strlen(flag)) == 0 &&
                strcmp(arguments[i] + strlen(flag), targets[t].name) == 0)
                return targets[t].run;
    (void)fprintf(stderr, "give %sNAME, with one of:", flag);
    for (size_t t = 0; t < COUNT(targets); t++)
        (void)fprintf(stderr, " %s", targets[t].name);
    (void)fprintf(stderr, "\n");
    exit(2);
}
