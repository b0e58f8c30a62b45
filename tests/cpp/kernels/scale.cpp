#include "scale.h"

#include "kernel_operator.h"

extern "C" __global__ __aicore__ void scale(GM_ADDR values, Factor factor, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) ((__gm__ float*)values)[i] *= factor.value;
}
