// Calls ScaleShift in two phases:  ascemu run examples/ScaleShift/main.cpp --operator examples/ScaleShift
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "aclnn_scale_shift.h"

constexpr int64_t kLength = 5001;
constexpr size_t kBytes = kLength * sizeof(float);

static aclTensor* NewTensor(void** memory) {
    aclrtMalloc(memory, kBytes, ACL_MEM_MALLOC_HUGE_FIRST);
    return aclCreateTensor(&kLength, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &kLength, 1, *memory);
}

int main() {
    aclrtStream stream;
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclrtCreateStream(&stream);

    std::vector<float> values(kLength);
    for (int64_t i = 0; i < kLength; ++i) values[i] = i;
    void *xMemory, *yMemory, *workspace = nullptr;
    aclTensor *x = NewTensor(&xMemory), *y = NewTensor(&yMemory);
    aclrtMemcpy(xMemory, kBytes, values.data(), kBytes, ACL_MEMCPY_HOST_TO_DEVICE);

    uint64_t workspaceSize;
    aclOpExecutor* executor;
    if (aclnnScaleShiftGetWorkspaceSize(x, nullptr, 2.0, 0.5, y, &workspaceSize, &executor) != ACL_SUCCESS) return 1;
    if (workspaceSize > 0) aclrtMalloc(&workspace, workspaceSize, ACL_MEM_MALLOC_HUGE_FIRST);
    if (aclnnScaleShift(workspace, workspaceSize, executor, stream) != ACL_SUCCESS) return 1;
    aclrtSynchronizeStream(stream);

    aclrtMemcpy(values.data(), kBytes, yMemory, kBytes, ACL_MEMCPY_DEVICE_TO_HOST);
    int wrong = 0;
    for (int64_t i = 0; i < kLength; ++i) wrong += values[i] != 2 * i + 0.5f;
    printf("%d of %d elements are wrong\n", wrong, static_cast<int>(kLength));

    aclDestroyTensor(x);
    aclDestroyTensor(y);
    aclrtFree(xMemory);
    aclrtFree(yMemory);
    if (workspace) aclrtFree(workspace);
    aclrtDestroyStream(stream);
    aclrtResetDevice(0);
    aclFinalize();
    return wrong != 0;
}
