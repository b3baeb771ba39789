/* The help text, and what all commands share in reading their flags. */
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli.h"

static const char help[] =
    "Usage: warpix info [--json] FILE...   describe images, from their headers\n"
    "       warpix decode [FLAGS] FILE...  decode images, on the GPU if there is one\n"
    "       warpix convert [FLAGS] IN OUT  write a file or a folder anew, as TIFF or JPEG\n"
    "       warpix doctor [FOLDER]         show the driver, the GPUs, the routes and cuFile\n"
    "       warpix --help | --version\n"
    "\n"
    "A FILE can be a folder, which stands for all images in and below it,\n"
    "or an s3://, http:// or https:// URL. S3 takes the usual AWS variables and files.\n"
    "\n"
    "Flags of decode:\n"
    "  -o, --output DIR   save the results in DIR; without it, only decode and report\n"
    "  -f, --format F     npy (default) or ppm\n"
    "  --overwrite        replace files that DIR already has, unless they are inputs\n"
    "  --device D         cpu, cuda or cuda:N\n"
    "  --no-fallback      use the GPU kernels or fail\n"
    "  --series N         of a TIFF; 0 by default, and info lists them\n"
    "  --level N          of that series' pyramid; 0, the largest, by default\n"
    "  --page N           one page in place of a series; -1 is the last\n"
    "  --index I          a slice as in NumPy, such as 3,:,10:20 or ...,0\n"
    "  --region T,L,H,W   a window: top, left, height and width\n"
    "  --fill V           the value where a region reaches outside the image\n"
    "  --resize H,W       to this size, as Pillow does; one number is the shorter side\n"
    "  --interpolation I  bilinear (default), bicubic, lanczos or nearest\n"
    "  --center-crop H,W  then keep the middle; one number gives a square\n"
    "  --flip             then mirror left to right\n"
    "  --orient           apply the file's orientation\n"
    "  --mode M           L, RGB or RGBA\n"
    "  --layout L         HWC or CHW\n"
    "  --dtype T          uint8, int16, float16, float32 and so on\n"
    "  --scale[=FACTOR]   scale to 0..1, or multiply by FACTOR\n"
    "  --mean A[,B,C]     scale to 0..1, then subtract this\n"
    "  --std A[,B,C]      scale to 0..1, then (after --mean) divide by this\n"
    "  --salvage          keep what a damaged file still holds, with a warning\n"
    "  --no-salvage       refuse even the damage that Pillow and tifffile read past\n"
    "  --scratch-limit N  hold at most N bytes of GPU and pinned scratch memory (default 2^30)\n"
    "  --max-pixels N     refuse larger images (default 2^30)\n"
    "  --max-scans N      refuse progressive files with more scans (default 1000)\n"
    "  --max-pages N      refuse TIFF files with more pages (default 2^22)\n"
    "  --max-tags N       refuse TIFF pages with more tags (default 4096)\n"
    "  --max-metadata-bytes N  refuse a larger description or other tag (default 2^30)\n"
    "  --max-spool-bytes N  refuse a larger object from a server without ranges (default 2^36)\n"
    "The last four are flags of info too.\n"
    "\n";

/* Apart, since C promises no longer strings than 4,095 bytes. */
static const char more_help[] =
    "Flags of convert: those of decode from --device on, and these\n"
    "  -f, --format F     tiff or jpeg; by default as OUT's name says\n"
    "  --overwrite        replace OUT, which may be IN\n"
    "  --compression C    none, packbits, lzw, deflate, zstd or jpeg\n"
    "  --compression-level N  for Deflate on the CPU, and Zstandard\n"
    "  --predictor P      none, horizontal, float or auto\n"
    "  --tile H,W         tiles of this size; one number gives squares\n"
    "  --rows-per-strip N strips in place of tiles\n"
    "  --kind K           shaped, ome, imagej or cog\n"
    "  --levels N         of the pyramid, with the full size; or all\n"
    "  --reduction R      how levels are made: mean (default) or nearest\n"
    "  --bigtiff          even where it is not needed\n"
    "  --axes A           new letters for the axes, such as TZYX\n"
    "  --description TEXT in place of the file's\n"
    "  --quality N        of JPEG data, 1 to 100 (default 75)\n"
    "  --subsampling S    4:4:4, 4:2:2 or 4:2:0 (default)\n"
    "  --optimize         smaller JPEG data, by Huffman tables of its own\n"
    "  --restart-rows N   a JPEG restart marker after so many rows of blocks\n"
    "\n"
    "Exit status: 0 if all went well, 1 if anything failed, 2 for wrong usage.\n";

void show_help(void)
{
    fputs(help, stdout);
    fputs(more_help, stdout);
    exit(EXIT_SUCCESS);
}

void usage_error(const char *format, ...)
{
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    complain("%s (see warpix --help)", message);
    exit(EXIT_USAGE);
}

int next_option(int argc, char **argv, const char *letters, const struct option *options)
{
    int option = getopt_long(argc, argv, letters, options, NULL);
    if (option == 'h')
        show_help();
    if (option == ':')
        usage_error("%s needs a value", argv[optind - 1]);
    /* Within a group such as -xy, optind has not moved on yet. */
    if (option == '?' && optopt > ' ' && optopt <= '~' && optopt != 'h')
        usage_error("%s has no flag -%c", argv[0], optopt);
    if (option == '?')
        usage_error("%s has no flag %s", argv[0], argv[optind - 1]);
    return option;
}
