// Two-phase calls of the library and of two projects. The argument chooses one, which prints its status and results.
#include <cstdio>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "acl_meta.h"
#include "aclnn_count_up.h"
#include "aclnnop/aclnn_chunk_cat.h"
#include "aclnnop/aclnn_weighted_sum.h"
#include "interp_api.h"

template <class T = float>
struct Tensor {
    std::vector<T> values;
    void* memory = nullptr;
    aclTensor* handle;

    Tensor(std::vector<T> given, std::vector<int64_t> shape, aclDataType type = ACL_FLOAT,
           const int64_t* strides = nullptr, int64_t offset = 0)
        : values(given) {
        aclrtMalloc(&memory, Bytes(), ACL_MEM_MALLOC_HUGE_FIRST);
        aclrtMemcpy(memory, Bytes(), values.data(), Bytes(), ACL_MEMCPY_HOST_TO_DEVICE);
        handle = aclCreateTensor(shape.data(), shape.size(), type, strides, offset, ACL_FORMAT_ND, shape.data(),
                                 shape.size(), memory);
    }
    size_t Bytes() const { return values.size() * sizeof(T); }
    void Print(int status) {
        aclrtMemcpy(values.data(), Bytes(), memory, Bytes(), ACL_MEMCPY_DEVICE_TO_HOST);
        printf("%d:", status);
        for (T value : values) printf(" %g", static_cast<double>(value));
    }
};

static uint64_t size;
static aclOpExecutor* executor;

static void* Workspace() {
    void* workspace = nullptr;
    aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST);
    return workspace;
}

static void ChunkCat(const std::string& way) {
    const int64_t transposed[] = {1, 2};
    Tensor<> first({0, 1, 4, 2, 5, 3, 6}, {2, 3}, ACL_FLOAT, transposed, 1), second({7, 8, 9}, {1, 3});
    Tensor<> out(std::vector<float>(12, -1), {2, 6});
    aclTensor* tensors[] = {first.handle, way == "null" ? nullptr : second.handle};
    aclTensorList* list = aclCreateTensorList(tensors, 2);
    int status = aclnnChunkCatGetWorkspaceSize(list, way == "dim", 2, out.handle, &size, &executor);
    if (way == "freed") aclrtFree(second.memory);
    if (way == "twice") aclnnChunkCat(Workspace(), size, executor, nullptr);
    if (!status) status = aclnnChunkCat(Workspace(), size, executor, nullptr);  // second phase
    out.Print(status);
    if (status) printf(" %s", aclGetRecentErrMsg());
}

static void Interpolate(int64_t m) {
    Tensor<> x({1, 2, 3, 4}, {1, 2, 1}, ACL_COMPLEX64), y(std::vector<float>(2 * m), {1, m, 1}, ACL_COMPLEX64);
    Tensor<> coefficient(m ? std::vector<float>{0, 1, 2, 0} : std::vector<float>{}, {1, m, 2}, ACL_COMPLEX64);
    size_t bytes;
    AsdSip::asdInterpWithCoeffGetWorkspaceSize(bytes);
    printf("%zu ", bytes);
    y.Print(AsdSip::asdInterpWithCoeff(x.handle, coefficient.handle, y.handle, nullptr));
}

static void WeightedSum(bool has_workspace) {
    Tensor<> a({1, 2, 3}, {3}), b({10, 20, 30}, {3}), y({0, 0}, {2});
    aclTensor* tensors[] = {a.handle, b.handle};
    const int64_t count = 2;
    const float weights[] = {2, 0.5};
    aclnnWeightedSumGetWorkspaceSize(aclCreateTensorList(tensors, 2), aclCreateIntArray(&count, 1),
                                     aclCreateFloatArray(weights, 2), 100, nullptr, nullptr, true, y.handle, &size,
                                     &executor);
    y.Print(aclnnWeightedSum(has_workspace ? Workspace() : nullptr, size, executor, nullptr));
}

static void CountUp() {
    Tensor<int32_t> y({10, 10, 10}, {3}, ACL_INT32);
    int64_t step = 2;
    aclnnCountUpGetWorkspaceSize(aclCreateScalar(&step, ACL_INT64), y.handle, &size, &executor);
    aclSetAclOpExecutorRepeatable(executor);
    aclnnCountUp(nullptr, size, executor, nullptr);
    y.Print(aclnnCountUp(nullptr, size, executor, nullptr));
}

int main(int, char** arguments) {
    std::string call = arguments[1], way = arguments[2];
    if (call == "chunk_cat") ChunkCat(way);
    if (call == "interpolate") Interpolate(std::stoi(way));
    if (call == "weighted_sum") WeightedSum(way == "plain");
    if (call == "count_up") CountUp();
}
