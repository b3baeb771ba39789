/* Sound progressive files with any sampling and any order of scans, which damage alone would
 * seldom make. The input steers libjpeg-turbo's encoder, and both routes must accept the result. */
#include "fuzz.h"

#include <jpeglib.h>

/* More scans than this are left to the CPU. */
enum { MOST_SCANS = 32, MOST_SIDE = 96, MOST_CHANNELS = 4 };

typedef struct script {
    jpeg_scan_info scans[MOST_SCANS];
    int count;
    int known[MOST_CHANNELS][DCTSIZE2]; /* 1 + the lowest bit that has been sent, or 0 */
} script;

/* Begins at the component's first unfinished coefficient; zeros choose the largest scan. */
static jpeg_scan_info choose_scan(script *plan, input *in, int components, int component)
{
    unsigned choice = take_byte(in);
    int *known = plan->known[component], first = 0;
    for (int k = DCTSIZE2 - 1; k >= 0; k--)
        if (known[k] != 1)
            first = k;
    if (first == 0 && known[0] > 0 && known[1] != 1 && choice & 4)
        first = 1;
    int before = known[first], last = first;
    jpeg_scan_info scan = {.Ss = first, .Ah = before ? before - 1 : 0};
    scan.Al = before ? before - 2 : (int)(choice % 4);
    int end = choice >> 3 ? first + (int)(choice >> 3) : DCTSIZE2;
    while (first > 0 && last + 1 < DCTSIZE2 && last + 1 < end && known[last + 1] == before)
        last++;
    scan.Se = last;
    for (int c = 0; c < components; c++) {
        if (c != component && (first > 0 || plan->known[c][0] != before || choice >> (4 + c) & 1))
            continue;
        scan.component_index[scan.comps_in_scan++] = c;
        for (int k = first; k <= last; k++)
            plan->known[c][k] = scan.Al + 1;
    }
    return scan;
}

static bool is_finished(const script *plan, int component)
{
    for (int k = 0; k < DCTSIZE2; k++)
        if (plan->known[component][k] != 1)
            return false;
    return true;
}

/* False if it takes too many scans. */
static bool choose_script(script *plan, input in, int components)
{
    for (;;) {
        int component = (int)take_byte(&in) % components, tried = 0;
        for (; tried < components && is_finished(plan, component); tried++)
            component = (component + 1) % components;
        if (tried == components || plan->count == MOST_SCANS)
            return tried == components;
        plan->scans[plan->count++] = choose_scan(plan, &in, components, component);
    }
}

/* False for factors that libjpeg-turbo does not take. */
static bool choose_sampling(j_compress_ptr jpeg, input factors)
{
    int across = 1, down = 1, units = 0;
    jpeg_component_info *all = jpeg->comp_info;
    for (int c = 0; c < jpeg->num_components; c++) {
        int choice = (int)take_byte(&factors);
        all[c].h_samp_factor = 1 + choice % 4;
        all[c].v_samp_factor = 1 + choice / 4 % 4;
        across = all[c].h_samp_factor > across ? all[c].h_samp_factor : across;
        down = all[c].v_samp_factor > down ? all[c].v_samp_factor : down;
        units += all[c].h_samp_factor * all[c].v_samp_factor;
    }
    for (int c = 0; c < jpeg->num_components; c++)
        if (across % all[c].h_samp_factor != 0 || down % all[c].v_samp_factor != 0)
            return false;
    return units <= C_MAX_BLOCKS_IN_MCU;
}

/* Each square of 8 pixels takes its brightness and its grain from a byte of `squares`. */
static void write_rows(j_compress_ptr jpeg, input squares)
{
    uint32_t noise = 1, channels = (uint32_t)jpeg->input_components;
    for (uint32_t y = 0; y < jpeg->image_height; y++) {
        JSAMPLE row[MOST_SIDE * MOST_CHANNELS];
        for (uint32_t i = 0; i < jpeg->image_width * channels; i++) {
            size_t square = y / 8 * (MOST_SIDE / 8) + i / channels / 8;
            unsigned look = squares.size ? squares.data[square % squares.size] : 0;
            noise = noise * 1664525 + 1013904223;
            row[i] = (JSAMPLE)(look + (noise >> 24 >> (8 - look % 9)));
        }
        jpeg_write_scanlines(jpeg, &(JSAMPROW){row}, 1);
    }
}

/* An input is the five bytes that fuzz_jpeg takes first; one each for the channels, width, height,
 * quality and restart interval; four for the sampling; 32 for the scans; and the picture. */
bool fuzz_scan_script(input in)
{
    input reading = take(&in, JPEG_OPTION_BYTES);
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    unsigned colour = take_byte(&in) % 3;
    jpeg.in_color_space = (J_COLOR_SPACE[]){JCS_GRAYSCALE, JCS_RGB, JCS_CMYK}[colour];
    jpeg.input_components = (int[]){1, 3, 4}[colour];
    jpeg.image_width = 1 + take_byte(&in) % MOST_SIDE;
    jpeg.image_height = 1 + take_byte(&in) % MOST_SIDE;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100 - (int)(take_byte(&in) % 100), TRUE);
    jpeg.restart_interval = take_byte(&in);

    script plan = {0};
    bool possible = choose_sampling(&jpeg, take(&in, MOST_CHANNELS)) &&
                    choose_script(&plan, take(&in, 32), jpeg.num_components);
    unsigned char *file = NULL;
    unsigned long size = 0;
    if (possible) {
        jpeg.scan_info = plan.scans;
        jpeg.num_scans = plan.count;
        jpeg_mem_dest(&jpeg, &file, &size);
        jpeg_start_compress(&jpeg, TRUE);
        write_rows(&jpeg, in);
        jpeg_finish_compress(&jpeg);
        CHECK(compare_jpeg(reading, (input){file, size}) != REFUSED);
    }
    jpeg_destroy_compress(&jpeg);
    free(file);
    return possible;
}
