#include "kernel_operator.h"

using namespace AscendC;

template <class T>
GlobalTensor<T> Global(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)address);
    return tensor;
}

template <HardEvent event>
void Sync() {
    SetFlag<event>(EVENT_ID0);
    WaitFlag<event>(EVENT_ID0);
}

// z = 2x + y for the tiles of each block. Every `ragged`-th tile is scaled by its number instead, with a mask.
template <class T>
__aicore__ void Pipeline(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t tiles, uint32_t ragged) {
    constexpr uint32_t kTile = 256 / sizeof(T);
    TPipe pipe;
    TQue<TPosition::VECIN, 2> xQueue, yQueue;
    TQue<TPosition::VECOUT, 1> zQueue;
    pipe.InitBuffer(xQueue, 3, 256);
    pipe.InitBuffer(yQueue, 2, 256);
    pipe.InitBuffer(zQueue, 2, 256);
    for (uint32_t tile = 0; tile < tiles; ++tile) {
        uint32_t start = (GetBlockIdx() * tiles + tile) * kTile;
        LocalTensor<T> xTile = xQueue.AllocTensor<T>();
        DataCopy(xTile, Global<T>(x)[start], kTile);
        xQueue.EnQue(xTile);
        LocalTensor<T> yTile = yQueue.AllocTensor<T>();
        DataCopy(yTile, Global<T>(y)[start], {1, 8, 0, 0});
        yQueue.EnQue(yTile);
        xTile = xQueue.DeQue<T>();
        yTile = yQueue.DeQue<T>();
        LocalTensor<T> zTile = zQueue.AllocTensor<T>();
        if (ragged && tile % ragged == ragged - 1 && !xQueue.HasTensorInQue()) {
            uint64_t mask[2] = {~0ULL, sizeof(T) == 2 ? ~0ULL : 0};
            Muls(zTile, xTile, T(tile), mask, 1, {1, 1, 8, 8});
        } else {
            Muls(zTile, xTile, T(2), kTile);
        }
        PipeBarrier<PIPE_V>();
        Add(zTile, zTile, yTile, kTile);  // the add
        zQueue.EnQue(zTile);
        xQueue.FreeTensor(xTile);
        yQueue.FreeTensor(yTile);
        zTile = zQueue.DeQue<T>();
        DataCopy(Global<T>(z)[start], zTile, kTile);
        zQueue.FreeTensor(zTile);
    }
}

extern "C" __global__ __aicore__ void pipeline(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t tiles, uint32_t ragged) {
    Pipeline<float>(x, y, z, tiles, ragged);
}

template <class T, int ragged>
__global__ __vector__ void typed(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t tiles) {
    Pipeline<T>(x, y, z, tiles, ragged);
}

// A basic call as its author would write it, on the instruction layer.
template <class T>
__aicore__ inline void MyAxpy(const LocalTensor<T>& dst, const LocalTensor<T>& src, T scalar, uint32_t count) {
    set_mask_count();
    set_vector_mask(0, count);
    vaxpy((__ubuf__ T*)dst.GetPhyAddr(), (__ubuf__ T*)src.GetPhyAddr(), scalar, 1, 1, 1, 8, 8);
    set_mask_norm();
    set_vector_mask(-1, -1);
}

__global__ __aicore__ void axpy(__gm__ float* x, __gm__ float* y, float alpha, uint32_t count) {
    LocalTensor<float> xTile(TPosition::VECCALC, 0, 128), yTile(TPosition::VECCALC, 512, 128);
    copy_gm_to_ubuf((__ubuf__ void*)xTile.GetPhyAddr(), x, 0, 1, 16, 0, 0);
    copy_gm_to_ubuf((__ubuf__ float*)yTile.GetPhyAddr(), y, 0, 1, 16, 0, 0);
    set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
    MyAxpy(yTile, xTile, alpha, count);
    pipe_barrier(PIPE_ALL);
    copy_ubuf_to_gm(y, (__ubuf__ float*)yTile.GetPhyAddr(), 0, 1, 16, 0, 0);
}

// Rows of 64: out[0:64] = row 0 * row 2, then the sums of the four rows, then row 1 as halves.
__global__ __aicore__ void by_address(__gm__ float* x, __gm__ float* out) {
    auto rows = (__ubuf__ float*)get_imm(0), results = (__ubuf__ float*)1024;
    copy_gm_to_ubuf(rows, x, 0, 1, 32, 0, 0);
    vector_dup(results, 0.0f, 2, 1, 1, 8, 0);
    pipe_barrier(PIPE_ALL);
    set_vector_mask(0, -1);
    vmul(results, rows, rows + 128, 1, 1, 1, 1, 8, 8, 8);
    vcadd(results + 64, rows, 4, 1, 1, 8);
    vconv_f322f16((__ubuf__ half*)(results + 96), rows + 64, 1, 1, 1, 4, 8);
    pipe_barrier(PIPE_ALL);
    copy_ubuf_to_gm(out, results, 0, 1, 16, 0, 0);
}

struct Tiling {
    uint32_t length;
    float scale;
    int64_t offset;
};

half Doubled(half value) { return value + value; }

__global__ __aicore__ void raw(__gm__ half* x, __gm__ float* y, __gm__ Tiling* given) {
    GET_TILING_DATA_WITH_STRUCT(Tiling, tiling, given);
    Tiling copy = *given;
    LocalTensor<float> scratch(TPosition::VECCALC, 0, 8);
    auto onChip = (__ubuf__ float*)scratch.GetPhyAddr();
    for (uint32_t i = 0; i < tiling.length; ++i) {
        onChip[i] = Doubled(x[i]) * given->scale;
        y[i] += scratch.GetValue(i) + copy.offset;
        x[i] = Doubled(half(i));
    }
}

__global__ __aicore__ void by_value(GM_ADDR y, Tiling tiling, int8_t small, half fraction, bool flag, uint64_t wide) {
    auto out = Global<int64_t>(y);
    out.SetValue(0, tiling.length + tiling.offset);
    out.SetValue(1, small);
    out.SetValue(2, fraction * 4);
    out.SetValue(3, flag);
    out.SetValue(4, wide >> 32);
    out.SetValue(5, TILING_KEY_IS(7));
    out.SetValue(6, __NPU_ARCH__);
}

__global__ __aicore__ void speak(GM_ADDR x) {
    printf("core %d of %d: %.1f %s\n", GetBlockIdx(), GetBlockNum(), Global<float>(x).GetValue(1), "100%");
    printf("plain\n");
    if (GetBlockIdx() == 1) DumpTensor(Global<float>(x), 5, 2);
}

__global__ __aicore__ void listed(GM_ADDR list, GM_ADDR y) {
    ListTensorDesc tensors(list);
    for (uint32_t i = 0; i < tensors.GetSize(); ++i) {
        uint64_t shape[4];
        TensorDesc<float> desc;
        desc.SetShapeAddr(shape);
        tensors.GetDesc(desc, i);
        Global<float>(y).SetValue(i, desc.GetDataObj().GetValue(0) + desc.GetShape(desc.GetDim() - 1));
    }
}

// Each block publishes its number, and after the barrier reads its neighbour's.
__global__ __aicore__ void neighbours(__gm__ int32_t* slots, __gm__ int32_t* seen) {
    slots[16 * GetBlockIdx()] = GetBlockIdx() + 100;
    DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(Global<int32_t>((GM_ADDR)slots));
    for (int i = 0; i < 2; ++i) {  // long enough for the barrier to come in the middle of a full log
        SyncAll();
        for (int j = 0; j < 5000; ++j) PipeBarrier<PIPE_V>();
    }
    seen[16 * GetBlockIdx()] = slots[16 * ((GetBlockIdx() + 1) % GetBlockNum())];
}

// It puts a buffer wherever it is told to.
class OwnPool {
public:
    void InitBuffer(TBuf<>& buffer, uint32_t fromStart) {
        buffer.InitStartBufHandle(GetBufHandle(0), 1, 64);
        buffer.InitBufHandle(this, 0, GetBufHandle(0), GetCurAddr() + fromStart, 64);
    }
    EXTERN_IMPL_BUFPOOL(OwnPool, TPosition::VECCALC, 4);
};

__global__ __aicore__ void pooled(__gm__ uint32_t* address, uint32_t fromStart) {
    TPipe pipe;
    TBuf<> first, second;
    OwnPool pool;
    pipe.InitBuffer(first, 512);
    pipe.InitBufPool(pool, 256);
    pool.InitBuffer(second, fromStart);
    *address = second.Get<float>().GetPhyAddr();
}

void Masked(const LocalTensor<float>& tile, const uint64_t mask[]) { Duplicate(tile, 0.0f, mask, 1, 1, 8); }

__global__ __aicore__ void notes(GM_ADDR x, GM_ADDR y) {
    TPipe pipe;
    TQue<TPosition::VECIN, 0> queue;
    pipe.InitBuffer(queue, 1, 256);
    LocalTensor<float> tile;
    queue.AllocTensor(tile);
    DataCopyPad(tile, Global<float>(x), {1, 244, 0, 0, 0}, {true, 0, 3, 9.0f});
    tile.SetUserTag(7);
    queue.EnQue(tile);
    queue.DeQue(tile);
    uint64_t mask[2] = {0b110, 0}, kept = 0;
    Masked(tile, mask);
    PipeBarrier<PIPE_V>();
    LocalTensor<float> even;
    even.SetAddr(TBuffAddr{.dataLen = 256, .bufferAddr = 1024, .logicPos = uint8_t(TPosition::VECCALC)});
    GatherMask(even, tile, 1, false, 0, {1, 1, 8, 0}, kept);
    Sync<HardEvent::V_MTE3>();
    DataCopy(Global<float>(y), tile, 64);
    auto numbers = Global<float>(y)[64];
    numbers.SetValue(0, tile.GetUserTag());
    numbers.SetValue(1, tile[8].GetSize());
    numbers.SetValue(2, kept);
    queue.FreeTensor(tile);
}
