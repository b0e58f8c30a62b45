#include "kernel_operator.h"

// The two builds use different parameters.
__global__ __aicore__ void handed_over(__gm__ int32_t* message, int32_t sent, __gm__ int32_t* out, int32_t added) {
#ifdef __DAV_C220_CUBE__
    AscendC::LocalTensor<half> unused(AscendC::TPosition::A1, 0, 16);
    AscendC::WriteGmByPassDCache(message, sent);
    AscendC::CrossCoreSetFlag<2, PIPE_FIX>(3);
#elif defined(__DAV_C220_VEC__)
    AscendC::CrossCoreWaitFlag(3);
    out[16 * AscendC::GetBlockIdx()] = AscendC::ReadGmByPassDCache(message) + added;
#endif
}
