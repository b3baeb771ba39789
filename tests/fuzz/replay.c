/* Usage: fuzz_targets --target=NAME FILE...
 * Stands in for libFuzzer: runs the target once on each file, and prints what came of it. */
#include <sys/stat.h>

#include "fuzz.h"

int main(int count, char **arguments)
{
    fuzz_target *target = choose_target(count, arguments);
    for (int i = 2; i < count; i++) {
        (void)printf("%s: ", arguments[i]);
        (void)fflush(stdout);
        struct stat facts;
        FILE *file = fopen(arguments[i], "rb");
        CHECK(file && fstat(fileno(file), &facts) == 0);
        size_t size = (size_t)facts.st_size;
        uint8_t *data = malloc(size);
        CHECK(data && fread(data, 1, size, file) == size);
        (void)fclose(file);
        (void)puts(target((input){data, size}) ? "accepted" : "refused");
        free(data);
    }
    return 0;
}
