#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static int run(int argc, char **argv)
{
    if (argc < 1)
        usage_error("name a command: info, decode, convert or doctor");
    const char *command = argv[0];
    if (strcmp(command, "info") == 0)
        return run_info(argc, argv);
    if (strcmp(command, "decode") == 0)
        return run_decode(argc, argv);
    if (strcmp(command, "convert") == 0)
        return run_convert(argc, argv);
    if (strcmp(command, "doctor") == 0)
        return run_doctor(argc, argv);
    if (strcmp(command, "--help") == 0 || strcmp(command, "-h") == 0)
        show_help();
    if (strcmp(command, "--version") != 0)
        usage_error("'%s' is not a command; there are info, decode, convert and doctor", command);
    printf("warpix %s\n", wpx_version());
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    /* Messages are put together a character at a time; each should still be one write. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    int status = run(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
