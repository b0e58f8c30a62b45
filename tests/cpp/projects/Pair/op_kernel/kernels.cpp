#include "kernel_operator.h"

extern "C" __global__ __aicore__ void count_up(GM_ADDR step, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    for (int i = 0; i < data.extent.sizes[1]; ++i) ((__gm__ int32_t*)y)[i] += i * *(__gm__ int32_t*)step;
}

#ifdef DTYPE_X
extern "C" __global__
__aicore__ void keep_positive(GM_ADDR x, GM_ADDR y, GM_ADDR tally, GM_ADDR shape, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    uint64_t kept = 0;
    for (int i = 0; i < data.extent.sizes[1]; ++i) {
        DTYPE_X value = ((__gm__ DTYPE_X*)x)[i];
        if (value > 0) ((__gm__ DTYPE_X*)y)[kept++] = value;
    }
    *(__gm__ int32_t*)tally += kept;
    ((__gm__ uint64_t*)shape)[0] = 0x80000001;
    ((__gm__ uint64_t*)shape)[1] = kept;
}
#endif
