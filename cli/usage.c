/* The help text, and what all commands share in reading their flags. */
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli.h"

static const char help[] =
    "Usage: warpix info [--json] FILE...   describe images, from their headers\n"
    "       warpix decode [FLAGS] FILE...  decode images, on the GPU if there is one\n"
    "       warpix convert [FLAGS] IN OUT  write a file or a folder anew, as TIFF, JPEG or PNG\n"
    "       warpix doctor [FOLDER]         show the driver, the GPUs, the routes and cuFile\n"
    "       warpix --help | --version\n"
    "\n"
    "A FILE can be a folder, which stands for all images in and below it,\n"
    "or an s3://, http:// or https:// URL. S3 takes the usual AWS variables and files.\n"
    "\n"
    "Flags of decode:\n"
    "  -o, --output DIR   save the results in DIR; without it, only decode and report\n"
    "  -f, --format F     npy (default) or ppm\n";

/* What follows the lines of the reading flags. */
static const char more_help[] =
    "The last five are flags of info too.\n"
    "\n"
    "Flags of convert: those of decode from --device on, and these\n"
    "  -f, --format F     tiff, jpeg or png; by default as OUT's name says\n"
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
    "  --value-range L,H  the values that become 0 and 255 in a JPEG or PNG\n"
    "  --quality N        of JPEG data, 1 to 100 (default 75)\n"
    "  --subsampling S    4:4:4, 4:2:2 or 4:2:0 (default)\n"
    "  --optimize         smaller JPEG data, by Huffman tables of its own\n"
    "  --restart-rows N   a JPEG restart marker after so many rows of blocks\n"
    "\n"
    "Exit status: 0 if all went well, 1 if anything failed, 2 for wrong usage.\n";

void show_help(void)
{
    fputs(help, stdout);
    print_reading_flags();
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
