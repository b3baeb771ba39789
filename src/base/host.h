/* What this process may use of the machine: all of it, or its container's share. */
#ifndef WPX_BASE_HOST_H
#define WPX_BASE_HOST_H

#include <stddef.h>

/* Returns the number of usable cores, at least 1. Follows the CPU affinity, and the CPU quotas of
 * cgroup v1 and v2. */
size_t host_cores(void);

/* Returns the memory limit of the process's cgroups in bytes, or SIZE_MAX. It is read once. */
size_t host_memory_limit(void);

/* Returns host_memory_limit, or the machine's memory if that is less. */
size_t host_memory(void);

#endif
