#include "kernel_operator.h"
#include "weighted_sum_tiling_data.h"
#include "weighted_sum_tiling_key.h"

template <class T, int unroll>
__global__ __aicore__ void weighted_sum(GM_ADDR x, GM_ADDR count, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
    static_assert(unroll == 8 && (ORIG_DTYPE_X == DT_FLOAT) == (sizeof(T) == 4));
    REGISTER_TILING_DEFAULT(WeightedSumTiling);
    GET_TILING_DATA(data, tiling);
    AscendC::ListTensorDesc inputs(x);
    auto sums = (__gm__ float*)AscendC::GetUserWorkspace(workspace);
    for (int64_t i = 0; i < data.span.count; ++i) {
        sums[i] = data.lambda;
        for (int k = 0; k < data.span.inputs; ++k) sums[i] += data.weights[k] * inputs.GetDataPtr<T>(k)[i];
        ((__gm__ DTYPE_Y*)y)[i] = ((__gm__ float*)workspace)[i];
    }
}
