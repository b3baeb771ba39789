/* The flags that only warpix decode has. reading_flags.c has the others. */
#include <getopt.h>

#include "cli.h"

static void restrict_to_ppm(wpx_read_options *read)
{
    if (read->mode == WPX_MODE_RGBA || read->layout || read->dtype || read->scaling || read->mean ||
        read->std)
        usage_error("a .ppm holds plain grey or RGB pixels, so --format ppm excludes --mode RGBA, "
                    "--layout, --dtype, --scale, --mean and --std");
    if (read->mode == WPX_MODE_DEFAULT)
        read->mode = WPX_MODE_RGB;
}

void parse_decode_flags(int argc, char **argv, decode_request *request)
{
    static const struct option own[] = {{"output", required_argument, NULL, 'o'},
                                        {"format", required_argument, NULL, 'f'}};
    *request = (decode_request){.part = WPX_INIT(wpx_source), .read = WPX_INIT(wpx_read_options)};
    for (int flag; (flag = next_own_flag(argc, argv, ":ho:f:", own, 2, request)) != -1;) {
        if (flag == 'f')
            request->save.format = FORMAT_NPY + parse_choice("--format", optarg, "npy|ppm");
        else if (*optarg)
            request->folder = optarg;
        else
            usage_error("--output needs a folder's name");
    }
    if (request->argument_count == 0)
        usage_error("decode needs a file or a folder");
    if (request->save.format == FORMAT_PPM)
        restrict_to_ppm(&request->read);
    request->save.grey = request->read.mode == WPX_MODE_L;
}
