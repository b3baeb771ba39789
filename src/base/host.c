/* A cgroup's limits also bind the groups below it, so each is the least on the way from the
 * process's own group up to the root. A container often sees only its own group, mounted as the
 * root; the folders that /proc/self/cgroup names below that are then missing, and are passed over.
 */
#include "base/host.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sizes.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
/* Enough bits for any kernel's CPU mask. */
#define MOST_CORES 8192

/* The first two numbers in a file. Each is 0 where it is missing, "max" or -1. */
typedef struct numbers {
    size_t first, second;
} numbers;

static numbers read_numbers(const char *folder, const char *name)
{
    char path[PATH_MAX + 32], line[64] = "", *rest;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return (numbers){0};
    bool read = fgets(line, sizeof line, file) != NULL;
    (void)fclose(file);
    long long first = strtoll(read ? line : "", &rest, 10), second = strtoll(rest, NULL, 10);
    return (numbers){first > 0 ? (size_t)first : 0, second > 0 ? (size_t)second : 0};
}

/* These give the limit of the group in one folder, or 0. */
typedef size_t limit_reader(const char *folder);

static size_t cores_v1(const char *folder)
{
    size_t period = read_numbers(folder, "cpu.cfs_period_us").first;
    return period ? divide_up(read_numbers(folder, "cpu.cfs_quota_us").first, period) : 0;
}

static size_t cores_v2(const char *folder)
{
    numbers quota = read_numbers(folder, "cpu.max");
    return quota.second ? divide_up(quota.first, quota.second) : 0;
}

static size_t memory_v1(const char *folder)
{
    return read_numbers(folder, "memory.limit_in_bytes").first;
}

static size_t memory_v2(const char *folder)
{
    return read_numbers(folder, "memory.max").first;
}

/* Whether `list`, which has commas between its names, has `name`. The empty name matches only the
 * empty list, cgroup v2's. */
static bool lists(char *list, const char *name)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, name) == 0)
            return true;
    return false;
}

/* Appends the path of the process's group. Each line is "number:controllers:path". */
static void append_own_group(const char *controller, char folder[PATH_MAX])
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && lists(controllers, controller)) {
            size_t length = strlen(folder);
            (void)snprintf(folder + length, PATH_MAX - length, "%s", strsep(&rest, "\n"));
            break;
        }
    }
    (void)fclose(file);
}

static size_t least_limit(const char *mount, const char *controller, limit_reader *limit_of)
{
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", mount);
    append_own_group(controller, folder);
    for (size_t least = SIZE_MAX;;) {
        size_t limit = limit_of(folder);
        least = limit ? min_size(least, limit) : least;
        char *slash = strrchr(folder + strlen(mount), '/');
        if (!slash)
            return least;
        *slash = '\0';
    }
}

size_t host_cores(void)
{
    cpu_set_t allowed[MOST_CORES / CPU_SETSIZE];
    size_t cores = sched_getaffinity(0, sizeof allowed, allowed) == 0
                       ? (size_t)CPU_COUNT_S(sizeof allowed, allowed)
                       : MOST_CORES;
    cores = min_size(cores, least_limit(CGROUP_ROOT, "", cores_v2));
    /* The first is usually a link to the second. */
    cores = min_size(cores, least_limit(CGROUP_ROOT "/cpu", "cpu", cores_v1));
    return min_size(cores, least_limit(CGROUP_ROOT "/cpu,cpuacct", "cpu", cores_v1));
}

static size_t memory_limit, memory_size;

static void find_memory_limit(void)
{
    memory_limit = min_size(least_limit(CGROUP_ROOT, "", memory_v2),
                            least_limit(CGROUP_ROOT "/memory", "memory", memory_v1));
    memory_size = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

size_t host_memory_limit(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_memory_limit);
    return memory_limit;
}

size_t host_memory(void)
{
    size_t limit = host_memory_limit(); /* which also finds the size */
    return min_size(limit, memory_size);
}
