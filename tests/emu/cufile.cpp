/* A stand-in for libcufile. It counts its reads as DMA if WPX_EMU_DMA is set. */
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include <fcntl.h>

#include "state.h"

extern "C" {
#include "cuda/cufile_api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators */
#define X(result, field, symbol, parameters) WPX_API result symbol parameters;
CUFILE_FUNCTIONS(X)
CUFILE_OPTIONAL_FUNCTIONS(X)
#undef X

/* For tests: the bytes that it has read, and the files that are registered. */
WPX_API size_t wpx_emu_cufile_bytes(void);
WPX_API long wpx_emu_cufile_handles(void);
}

namespace
{

enum { INVALID_VALUE = 5022, INTERNAL_ERROR = 5030, LONGEST_READ = 300000 };

cufile_statistics counts;
int statistics_level;
long handles;

} // namespace

size_t wpx_emu_cufile_bytes(void)
{
    return counts.bytes;
}

long wpx_emu_cufile_handles(void)
{
    return handles;
}

cufile_result cuFileDriverOpen(void)
{
    return {};
}

/* It reads through a descriptor of its own, since the caller's may demand aligned reads. */
cufile_result cuFileHandleRegister(void **handle, cufile_description *file)
{
    EMU_MAY_FAIL((cufile_result{INTERNAL_ERROR, 0}));
    std::string path = "/proc/self/fd/" + std::to_string(file->handle.descriptor);
    *handle = new int(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    handles++;
    return {};
}

void cuFileHandleDeregister(void *handle)
{
    auto held = emu_lock();
    close(*(int *)handle);
    delete (int *)handle;
    handles--;
}

/* Long reads come back short, as the real ones may. */
ssize_t cuFileRead(void *handle, void *to, size_t size, off_t offset, off_t skip)
{
    EMU_MAY_FAIL(-INTERNAL_ERROR);
    emu_current_device();
    ssize_t got =
        pread(*(int *)handle, (char *)to + skip, std::min<size_t>(size, LONGEST_READ), offset);
    counts.bytes += got > 0 ? (size_t)got : 0;
    if (statistics_level == CUFILE_STATISTICS_BY_GPU)
        ++(getenv("WPX_EMU_DMA") ? counts.module_reads : counts.posix_reads);
    return got;
}

cufile_result cuFileGetStatsLevel(int *level)
{
    *level = statistics_level;
    return {};
}

cufile_result cuFileSetStatsLevel(int level)
{
    statistics_level = level;
    return {};
}

cufile_result cuFileGetStatsL3(void *statistics)
{
    if (statistics_level != CUFILE_STATISTICS_BY_GPU)
        return {INVALID_VALUE, 0};
    cuDeviceGetUuid_v2(counts.uuid, emu_current_device());
    memcpy((char *)statistics + 1000, &counts, sizeof counts);
    return {};
}
