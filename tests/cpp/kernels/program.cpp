// A whole program, whose kernel `scale` is in scale.cpp. Its first argument chooses what it does.
#include <cstdio>
#include <cstring>

#include "acl/acl.h"
#include "aclrtlaunch_scale.h"
#include "kernel_operator.h"
#include "scale.h"
#include "tiling/tiling_api.h"

template <class T>
__global__ __vector__ void fill(__gm__ T* values, T first) {
    for (int i = 0; i < 4; ++i) values[i] = first + i;  // the store
    AscendC::printf("filled\n");
}

void PrintTiling() {
    auto& platform = *platform_ascendc::PlatformAscendCManager::GetInstance();
    uint64_t ubBytes = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
    using namespace matmul_tiling;
    MultiCoreMatmulTiling tiler(platform);
    tiler.SetDim(2);
    tiler.SetAType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16);
    tiler.SetShape(64, 32, 16);
    tiler.SetOrgShape(64, 32, 16);
    tiler.SetFixSplit(16, 32, -1);
    optiling::TCubeTiling tiling;
    int64_t status = tiler.GetTiling(tiling);
    printf("%u cores, %lu bytes; %ld: M %d, baseM %d\n", platform.GetCoreNumAiv(), ubBytes, status, tiling.get_M(),
           tiling.baseM);
}

int main(int count, char** arguments) {
    auto asks = [&](const char* mode) { return count > 1 && !strcmp(arguments[1], mode); };
    if (asks("tiling")) return PrintTiling(), 0;
    if (asks("spin")) {
        printf("spinning\n");
        fflush(stdout);
        for (volatile int forever = 1; forever;) continue;
    }
    float *device, host[4];
    aclrtMalloc((void**)&device, asks("small") ? 8 : sizeof host, ACL_MEM_MALLOC_HUGE_FIRST);
    if (asks("touch")) *device = 1;  // host access
    assert(!asks("assert"));         // host assertion
    printf("before\n");
    fill<float><<<1, nullptr, nullptr>>>(device, FIRST);
    Factor factor{3};
    ACLRT_LAUNCH_KERNEL(scale)(1, nullptr, device, &factor, 4);
    if (asks("freed")) aclrtFree(device);
    aclrtMemcpy(host, sizeof host, device, sizeof host, ACL_MEMCPY_DEVICE_TO_HOST);  // the copy back
    printf("%g %g %g %g\n", host[0], host[1], host[2], host[3]);
    return asks("fail") ? 3 : 0;
}
