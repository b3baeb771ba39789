/* Linked into the command in place of getopt_long. With LIST_FLAGS set, it prints the flags that a
 * subcommand takes, each with what it takes, and ends the program. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The linker's --wrap sets these two names. */
int __real_getopt_long(int argc, char **argv, const char *letters, const struct option *options,
                       int *index);

int __wrap_getopt_long(int argc, char **argv, const char *letters, const struct option *options,
                       int *index)
{
    static const char *const takes[] = {"no value", "a value", "an optional value"};
    if (!getenv("LIST_FLAGS"))
        return __real_getopt_long(argc, argv, letters, options, index);
    for (const char *letter = letters; *letter; letter++)
        if (*letter != ':')
            printf("-%c with %s\n", *letter, takes[strspn(letter + 1, ":")]);
    for (const struct option *option = options; option->name; option++) {
        printf("--%s with %s\n", option->name, takes[option->has_arg]);
        if (option->val > ' ' && option->val <= '~' && strchr(letters, option->val))
            printf("-%c for --%s\n", option->val, option->name);
    }
    exit(EXIT_SUCCESS);
}
