// Each case breaks one rule, at the line that is marked with its name.
#include "kernel_operator.h"

using namespace AscendC;

int Recurse(int depth) { return Recurse(depth + 1) + 1; }  // stack

// clang-format off
__global__ __aicore__ void faulty(__gm__ float* x, __gm__ float* nothing, int which, int zero) {
    GlobalTensor<float> gm, none;
    gm.SetGlobalBuffer(x);
    none.SetGlobalBuffer(nothing);
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    TBuf<> buffer;
    pipe.InitBuffer(queue, 1, 256);
    LocalTensor<float> tile = queue.AllocTensor<float>();
    Duplicate(tile, 1.0f, 64);  // the fill
    switch (which) {
        case 0: x[0] = 42; break;
        case 1: DataCopy(gm, tile, 64); break;  // race
        case 2: DataCopy(tile, gm[32], 64); break;  // past the end
        case 3: Abs(tile[1], tile[1], 8); break;  // misaligned
        case 4: pipe.InitBuffer(buffer, 1 << 20); break;  // capacity
        case 5: queue.DeQue<float>(); break;  // empty queue
        case 6: queue.FreeTensor(tile); queue.FreeTensor(tile); break;  // double free
        case 7: SetFlag<HardEvent::V_MTE2>(3); break;  // flag left set
        case 8: x[64] = 1; break;  // raw write past the end
        case 9: x[0] = x[zero - 1]; break;  // raw read before the start
        case 10: x[0] = *nothing; break;  // null
        case 11: DataCopy(tile, none, 8); break;  // null tensor
        case 12: x[0] = which / zero; break;  // division
        case 13: Recurse(0); break;
        case 14: while (zero == 0) {} break;  // endless
        case 15: assert(zero, "it is %d", zero); break;  // assertion
        case 16: Add(tile, tile, 5, 64); break;  // wrong argument
        case 17: x[0] = GetBlockIdx(); break;  // raw race
        case 18: x[GetBlockIdx()] = 1; break;  // shared cache line
        case 19: if (GetBlockIdx() == 0) SyncAll(); break;  // lone barrier
        case 20: ((__ubuf__ float*)tile.GetPhyAddr())[64] = 0; break;  // raw write past a buffer
        case 21: Abs(tile, tile, 64, 300, {1, 1, 0, 0}); break;  // field range
        case 22: for (;;) PipeBarrier<PIPE_V>();  // endless calls
        case 23: gm.SetGlobalBuffer((float*)&which); DataCopy(tile, gm, 8); break;  // stack pointer
        case 24: for (;;) {}  // empty loop
        case 25: Mutex::Lock<PIPE_V>(0); break;  // mutex
    }
    if (which != 6) queue.FreeTensor(tile);
}
// clang-format on

__global__ __aicore__ void runs_off(GM_ADDR x, uint32_t tiles) {
    GlobalTensor<float> gm;
    gm.SetGlobalBuffer((__gm__ float*)x);
    LocalTensor<float> tile(TPosition::VECCALC, 0, 8);
    for (uint32_t i = 0; i < tiles; ++i) {
        DataCopy(tile, gm[8 * i], 8);  // late overrun
        PipeBarrier<PIPE_ALL>();
    }
}
