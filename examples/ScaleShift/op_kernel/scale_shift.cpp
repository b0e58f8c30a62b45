// The cores take tiles in turn, so any tile size and any number of blocks give the same result.
#include "kernel_operator.h"

using namespace AscendC;

template <class T, bool kHasBias>
class ScaleShift {
public:
    __aicore__ inline ScaleShift(GM_ADDR x, GM_ADDR bias, GM_ADDR y, const ScaleShiftTilingData& tiling)
        : tiling_(tiling) {
        x_.SetGlobalBuffer((__gm__ T*)x, tiling.length);
        y_.SetGlobalBuffer((__gm__ T*)y, tiling.length);
        pipe_.InitBuffer(xQueue_, tiling.buffers, tiling.tile * sizeof(T));
        pipe_.InitBuffer(yQueue_, tiling.buffers, tiling.tile * sizeof(T));
        if constexpr (kHasBias) {
            bias_.SetGlobalBuffer((__gm__ T*)bias, tiling.length);
            pipe_.InitBuffer(biasQueue_, tiling.buffers, tiling.tile * sizeof(T));
        }
    }

    __aicore__ inline void Process() {
        uint64_t tile = tiling_.tile;
        for (uint64_t start = GetBlockIdx() * tile; start < tiling_.length; start += GetBlockNum() * tile) {
            uint32_t count = tiling_.length - start < tile ? tiling_.length - start : tile;
            CopyIn(xQueue_, x_[start], count);
            if constexpr (kHasBias) CopyIn(biasQueue_, bias_[start], count);
            Compute(count);
            CopyOut(y_[start], count);
        }
    }

private:
    using Inputs = TQue<TPosition::VECIN, 1>;

    __aicore__ inline static DataCopyExtParams Exactly(uint32_t count) {
        return {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
    }

    __aicore__ inline void CopyIn(Inputs& queue, const GlobalTensor<T>& source, uint32_t count) {
        LocalTensor<T> local = queue.template AllocTensor<T>();
        DataCopyPad(local, source, Exactly(count), DataCopyPadExtParams<T>{false, 0, 0, 0});
        queue.EnQue(local);
    }

    __aicore__ inline void Compute(uint32_t count) {
        LocalTensor<T> x = xQueue_.template DeQue<T>();
        LocalTensor<T> y = yQueue_.template AllocTensor<T>();
        Muls(y, x, static_cast<T>(tiling_.scale), count);
        Adds(y, y, static_cast<T>(tiling_.shift), count);
        xQueue_.FreeTensor(x);
        if constexpr (kHasBias) {
            LocalTensor<T> bias = biasQueue_.template DeQue<T>();
            Add(y, y, bias, count);
            biasQueue_.FreeTensor(bias);
        }
        yQueue_.EnQue(y);
    }

    __aicore__ inline void CopyOut(const GlobalTensor<T>& target, uint32_t count) {
        LocalTensor<T> y = yQueue_.template DeQue<T>();
        DataCopyPad(target, y, Exactly(count));
        yQueue_.FreeTensor(y);
    }

    const ScaleShiftTilingData& tiling_;
    TPipe pipe_;
    Inputs xQueue_, biasQueue_;
    TQue<TPosition::VECOUT, 1> yQueue_;
    GlobalTensor<T> x_, bias_, y_;
};

extern "C" __global__ __aicore__ void scale_shift(GM_ADDR x, GM_ADDR bias, GM_ADDR y, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    if (TILING_KEY_IS(1)) {
        ScaleShift<DTYPE_X, false>(x, bias, y, tilingData).Process();
    } else if (TILING_KEY_IS(2)) {
        ScaleShift<DTYPE_X, true>(x, bias, y, tilingData).Process();
    }
}
