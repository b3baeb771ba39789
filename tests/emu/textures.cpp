/* The stand-in driver's CUDA arrays and texture objects. Nothing samples them, but tests can look
 * inside: an array's handle points to its rows, and a texture's to its description. */
#include <cstring>
#include <map>

#include "state.h"

namespace
{

/* Never destroyed: textures may be freed after static destructors have run. */
auto &arrays = *new std::map<void *, cuda_array_description>; /* NOLINT(cert-err58-cpp) */

size_t row_bytes(const cuda_array_description &array)
{
    static const std::map<int, size_t> sizes = {{CUDA_FORMAT_UINT8, 1},   {CUDA_FORMAT_INT8, 1},
                                                {CUDA_FORMAT_UINT16, 2},  {CUDA_FORMAT_INT16, 2},
                                                {CUDA_FORMAT_UINT32, 4},  {CUDA_FORMAT_INT32, 4},
                                                {CUDA_FORMAT_FLOAT16, 2}, {CUDA_FORMAT_FLOAT32, 4}};
    return array.width * array.channels * sizes.at(array.format);
}

} // namespace

extern "C" WPX_API const cuda_array_description *wpx_emu_describe_array(void *array)
{
    auto held = emu_lock();
    return &arrays.at(array);
}

int cuArrayCreate_v2(void **array, const cuda_array_description *description)
{
    auto held = emu_lock();
    if (description->channels == 3 || description->channels > 4)
        return EMU_INVALID_VALUE;
    device_address address = 0;
    int result = cuMemAlloc_v2(&address, row_bytes(*description) * description->height);
    if (result == 0) {
        *array = (void *)address;
        arrays[*array] = *description;
    }
    return result;
}

int cuArrayDestroy(void *array)
{
    auto held = emu_lock();
    emu_current_device();
    arrays.erase(array);
    emu_release((device_address)array);
    return 0;
}

int cuMemcpy3DAsync_v2(const cuda_box_copy *copy, void *stream)
{
    EMU_MAY_FAIL(EMU_UNKNOWN);
    auto found = arrays.find(copy->to.array);
    if (copy->from.memory_type != CUDA_MEMORY_TYPE_DEVICE ||
        copy->to.memory_type != CUDA_MEMORY_TYPE_ARRAY || found == arrays.end() ||
        copy->row_bytes != row_bytes(found->second) || copy->rows != found->second.height ||
        copy->depth != 1 || copy->from.pitch < copy->row_bytes)
        return EMU_INVALID_VALUE;
    emu_queue(stream, [box = *copy] {
        for (size_t y = 0; y < box.rows; y++)
            memcpy((char *)box.to.array + y * box.row_bytes,
                   (const char *)box.from.address + y * box.from.pitch, box.row_bytes);
    });
    return 0;
}

int cuTexObjectCreate(uint64_t *texture, const cuda_resource *resource,
                      const cuda_sampling *sampling, const void *view)
{
    auto held = emu_lock();
    if (resource->type != CUDA_RESOURCE_ARRAY || !arrays.count(resource->array) || view)
        return EMU_INVALID_VALUE;
    int result = cuMemAlloc_v2(texture, sizeof *sampling);
    if (result == 0)
        memcpy((void *)*texture, sampling, sizeof *sampling);
    return result;
}

int cuTexObjectDestroy(uint64_t texture)
{
    auto held = emu_lock();
    emu_current_device();
    emu_release(texture);
    return 0;
}
