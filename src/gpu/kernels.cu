/* The one translation unit of the embedded kernel image; cuda/kernel_list.h names its kernels. */

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "gpu/chunks/convert.cu"
#include "gpu/chunks/place.cu"
#include "gpu/chunks/predictor.cu"
#include "gpu/copy/copy.cu"
#include "gpu/deflate/decode.cu"
#include "gpu/fetch/fetch.cu"
#include "gpu/fetch/gather.cu"
#include "gpu/jpeg/decode.cu"
#include "gpu/jpeg/index.cu"
#include "gpu/jpeg/prepare.cu"
#include "gpu/lzw/decode.cu"
#include "gpu/lzw/survey.cu"
#include "gpu/packbits/decode.cu"
#include "gpu/pixels/write.cu"
#include "gpu/reduce/reduce.cu"
#include "gpu/resize/resize.cu"
#include "gpu/zstd/entropy.cu"
#include "gpu/zstd/execute.cu"
#include "gpu/zstd/survey.cu"
/* NOLINTEND(bugprone-suspicious-include) */
