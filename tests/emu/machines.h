/* The machines that the stand-in driver can play. WARPIX_EMU_MACHINE names one. */
#ifndef WPX_EMU_MACHINES_H
#define WPX_EMU_MACHINES_H

#include <cstddef>

struct emu_machine {
    const char *name;
    int driver_version; /* the driver lacks every function that came later */
    int capability, multiprocessors;
    size_t memory_gib;
    /* Shared memory in KiB: of a multiprocessor, the most for a block, and what CUDA adds to it. */
    int shared_kib, block_shared_kib, reserved_shared_kib;
    int start_result, context_result, load_result; /* of cuInit, the context and the kernels */
};

const emu_machine &emu_own_machine();

#endif
