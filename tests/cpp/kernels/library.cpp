#include "kernel_operator.h"
#include "lib/matmul_intf.h"

using namespace AscendC;

template <class T>
GlobalTensor<T> Global(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T*)address);
    return tensor;
}

constexpr auto kLayout = MakeLayout(MakeShape(MakeShape(4, 2), 3), MakeStride(MakeStride(1, 100), 10));
static_assert(kLayout(MakeCoord(MakeCoord(3, 1), 2)) == 123 && Crd2Idx(7 + 8 * 2, kLayout) == 123);

// One fractal: c = a × bᵀ.
__global__ __aicore__ void fractal(GM_ADDR a, GM_ADDR b, GM_ADDR c) {
    LocalTensor<half> a1(TPosition::A1, 0, 256), b1(TPosition::B1, 512, 256);
    LocalTensor<half> a2(TPosition::A2, 0, 256), b2(TPosition::B2, 0, 256);
    LocalTensor<float> sums(TPosition::CO1, 0, 256);
    DataCopy(a1, Global<half>(a), 256);
    DataCopy(b1, Global<half>(b), 256);
    PipeBarrier<PIPE_ALL>();
    LoadData2DParams load;
    load.repeatTimes = 1;
    LoadData(a2, a1, load);
    LoadData(b2, b1, load);
    PipeBarrier<PIPE_ALL>();
    MmadParams sizes;
    sizes.m = sizes.n = sizes.k = 16;
    Mmad(sums, a2, b2, sizes);
    PipeBarrier<PIPE_ALL>();
    Fixpipe(Global<float>(c), sums, FixpipeParamsV220(16, 16, 16, 16, false));
}

using Half = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using Float = MatmulType<TPosition::GM, CubeFormat::ND, float>;
constexpr MatmulConfig kConfig = GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulFuncParams{.enableReuse = true});
static_assert(kConfig.doMultiDataLoad && !kConfig.doNorm && GetNormalConfig(true).intrinsicsCheck);

constexpr auto kStatic = GetMatmulApiTiling<Half, Half, Float, Float>(GetBasicConfig(32, 48, 16));
static_assert(kStatic.baseM == 32 && kStatic.baseN == 48 && kStatic.baseK == 16);

// Each vector core has the cube multiply its share of the rows.
__global__ __aicore__ void product(GM_ADDR a, GM_ADDR b, GM_ADDR c, TCubeTiling tiling, bool turnB) {
    TPipe pipe;
    Matmul<Half, Half, Float, Float, kConfig> matmul;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), matmul, &tiling);
    int64_t row = GetBlockIdx() * tiling.singleCoreM;
    matmul.SetTensorA(Global<half>(a)[row * tiling.Ka]);
    matmul.SetTensorB(Global<half>(b), turnB);
    matmul.IterateAll(Global<float>(c)[row * tiling.N]);
    matmul.End();
}

__global__ __mix__(1, 2) void kinds(__gm__ int32_t* out) {
    if constexpr (g_coreType == AIC) out[32 * GetBlockNum() + 16 * GetBlockIdx()] = -1;
    if ASCEND_IS_AIV {
        out[16 * GetBlockIdx()] = 10 * GetSubBlockIdx() + GetTaskRatio();
    }
}

struct Sizes {
    static const int32_t kTile = 512;  // with no definition outside the class
};

void Repeat(const LocalTensor<float>& dst, const LocalTensor<float>& src, const uint32_t* dstShape) {
    const uint32_t srcShape[] = {1, 64};
    Broadcast<float, 2, 0>(dst, src, dstShape, srcShape);
}

__global__ __aicore__ void activations(GM_ADDR x, GM_ADDR y) {
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 3 * 512 * sizeof(float));
    LocalTensor<float> tile = buffer.Get<float>(), squashed = tile[512], result = tile[1024];
    DataCopy(tile, Global<float>(x), 512);
    PipeBarrier<PIPE_ALL>();
    const uint32_t shape[] = {2, 64};
    Repeat(tile[384], tile, shape);
    PipeBarrier<PIPE_V>();
    Tanh(squashed, tile, Sizes::kTile);
    PipeBarrier<PIPE_V>();
    SoftMaxTiling tiling;
    SoftMax<float>(result, squashed, tiling, {8, 64, 8, 64});
    PipeBarrier<PIPE_ALL>();
    DataCopy(Global<float>(y), result, 512);
}
