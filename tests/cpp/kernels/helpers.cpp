#include "kernel_operator.h"
using namespace AscendC;

__aicore__ inline void Fetch(const LocalTensor<float>& tile, const GlobalTensor<float>& source, uint32_t count) {
    DataCopy(tile, source, count);  // fetch
}

__aicore__ inline void FetchBoth(const LocalTensor<float>& tile, const GlobalTensor<float>& source) {
    Fetch(tile, source, 8192);             // large
    Fetch(tile[8192], source[8192], 512);  // small
}

extern "C" __global__ __aicore__ void with_helpers(GM_ADDR x) {
    GlobalTensor<float> source;
    source.SetGlobalBuffer((__gm__ float*)x);
    TPipe pipe;
    TBuf<TPosition::VECCALC> tiles;
    pipe.InitBuffer(tiles, 16384 * sizeof(float));
    FetchBoth(tiles.Get<float>(), source);  // both
}
