// z = x + y on every vector core, with the host code that checks it:  ascemu run examples/add.cpp
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "kernel_operator.h"

#ifndef TILE
#define TILE 4096  // elements that a core takes at a time
#endif
#ifndef BUFFERS
#define BUFFERS 2  // with two, one tile moves while another is added
#endif

using namespace AscendC;

// `length` must be a multiple of TILE.
extern "C" __global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t length) {
    GlobalTensor<float> xGm, yGm, zGm;
    xGm.SetGlobalBuffer((__gm__ float*)x, length);
    yGm.SetGlobalBuffer((__gm__ float*)y, length);
    zGm.SetGlobalBuffer((__gm__ float*)z, length);

    TPipe pipe;
    TQue<TPosition::VECIN, 1> xQueue, yQueue;
    TQue<TPosition::VECOUT, 1> zQueue;
    pipe.InitBuffer(xQueue, BUFFERS, TILE * sizeof(float));
    pipe.InitBuffer(yQueue, BUFFERS, TILE * sizeof(float));
    pipe.InitBuffer(zQueue, BUFFERS, TILE * sizeof(float));

    for (uint32_t start = GetBlockIdx() * TILE; start < length; start += GetBlockNum() * TILE) {
        LocalTensor<float> xTile = xQueue.AllocTensor<float>();
        LocalTensor<float> yTile = yQueue.AllocTensor<float>();
        DataCopy(xTile, xGm[start], TILE);
        DataCopy(yTile, yGm[start], TILE);
        xQueue.EnQue(xTile);
        yQueue.EnQue(yTile);

        xTile = xQueue.DeQue<float>();
        yTile = yQueue.DeQue<float>();
        LocalTensor<float> zTile = zQueue.AllocTensor<float>();
        Add(zTile, xTile, yTile, TILE);
        zQueue.EnQue(zTile);
        xQueue.FreeTensor(xTile);
        yQueue.FreeTensor(yTile);

        zTile = zQueue.DeQue<float>();
        DataCopy(zGm[start], zTile, TILE);
        zQueue.FreeTensor(zTile);
    }
}

int main() {
    constexpr uint32_t length = 1 << 20, blocks = 48;
    constexpr size_t bytes = length * sizeof(float);
    std::vector<float> x(length), y(length, 0.5f), z(length);
    for (uint32_t i = 0; i < length; ++i) x[i] = i;

    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtStream stream;
    aclrtCreateStream(&stream);
    uint8_t *xDevice, *yDevice, *zDevice;
    for (uint8_t** device : {&xDevice, &yDevice, &zDevice})
        aclrtMalloc((void**)device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(xDevice, bytes, x.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    aclrtMemcpy(yDevice, bytes, y.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);

    add<<<blocks, nullptr, stream>>>(xDevice, yDevice, zDevice, length);
    aclrtSynchronizeStream(stream);

    aclrtMemcpy(z.data(), bytes, zDevice, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    for (uint8_t* device : {xDevice, yDevice, zDevice}) aclrtFree(device);
    aclrtDestroyStream(stream);
    aclFinalize();

    uint32_t wrong = 0;
    for (uint32_t i = 0; i < length; ++i) wrong += z[i] != x[i] + y[i];
    std::printf("%u of %u sums are wrong\n", wrong, length);
    return wrong != 0;
}
