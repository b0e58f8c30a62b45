// The C++ calls of the library's operators.
#pragma once

#include "ascemu/operator/aclnn.h"

// A project that defines ChunkCat takes the library's place.
#if __has_include("ascemu/projects/aclnn_chunk_cat.h")
#include "ascemu/projects/aclnn_chunk_cat.h"
#else
inline aclnnStatus aclnnChunkCatGetWorkspaceSize(const aclTensorList* tensors, int64_t dim, int64_t chunks,
                                                 const aclTensor* out, uint64_t* workspace_size,
                                                 aclOpExecutor** executor, ascemu::Site site = ASCEMU_HERE) {
    return ascemu::Prepare(site, "chunk_cat", {tensors, dim, chunks}, {out}, workspace_size, executor);
}
ASCEMU_SECOND_PHASE(aclnnChunkCat)
#endif

namespace AsdSip {

using AspbStatus = int32_t;

namespace ErrorType {
constexpr AspbStatus ACL_SUCCESS = 0, ACL_ERROR_INVALID_PARAM = 100000, ACL_ERROR_OP_INPUT_NOT_MATCH = 100021;
constexpr AspbStatus ACL_ERROR_OP_OUTPUT_NOT_MATCH = 100022, ACL_ERROR_UNSUPPORTED_DATA_TYPE = 100026;
}  // namespace ErrorType

inline AspbStatus asdInterpWithCoeffGetWorkspaceSize(size_t& size, ascemu::Site site = ASCEMU_HERE) {
    size = ascemu::Call<size_t>(site, "ascemu::usual_workspace", {}, {"interp_with_coeff"});
    return ErrorType::ACL_SUCCESS;
}

// With no workspace, it uses one of its own.
inline AspbStatus asdInterpWithCoeff(const aclTensor* x, const aclTensor* coefficient, const aclTensor* y, void*,
                                     void* workspace = nullptr, ascemu::Site site = ASCEMU_HERE) {
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    if (AspbStatus status = ascemu::Prepare(site, "interp_with_coeff", {x, coefficient}, {y}, &size, &executor)) {
        return status;
    }
    void* own = nullptr;
    if (!workspace) aclrtMalloc(&own, size, ACL_MEM_MALLOC_HUGE_FIRST, site);
    AspbStatus status = ascemu::Execute(site, workspace ? workspace : own, size, executor);
    if (own) aclrtFree(own, site);
    return status;
}

}  // namespace AsdSip
