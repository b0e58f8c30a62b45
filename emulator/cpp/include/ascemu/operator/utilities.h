// The host helpers of the vendor's operator repositories.
#pragma once

#include "ascemu/operator/arithmetic.h"
#include "ascemu/operator/contexts.h"
#include "ascemu/operator/logging.h"

namespace Ops::Base {

using fp16_t = half;
using bfloat16 = bfloat16_t;

inline uint32_t GetAivCoreNum(const void*) { return platform_ascendc::PlatformAscendC().GetCoreNumAiv(); }
inline uint32_t GetAicCoreNum(const void*) { return platform_ascendc::PlatformAscendC().GetCoreNumAic(); }
inline uint64_t GetUbSize(const void*) {
    uint64_t size = 0;
    fe::PlatFormInfos().GetLocalMemSize(fe::LocalMemType::UB, size);
    return size;
}
inline bool IsRegbaseSocVersion(const void*) { return platform_ascendc::PlatformAscendC().GetVecRegLen() > 0; }

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }
inline std::string ToString(const gert::Shape& shape) {
    std::string text = "[";
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) text += (axis ? ", " : "") + std::to_string(shape[axis]);
    return text + "]";
}

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
    static const gert::Shape one = {1};
    return shape.IsScalar() ? one : shape;
}
inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownShape(const gert::Shape& shape) {
    return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM) > 0;
}
inline ge::graphStatus SetUnknownRank(gert::Shape& shape) { return shape = {ge::UNKNOWN_DIM_NUM}, ge::GRAPH_SUCCESS; }
inline ge::graphStatus SetUnknownShape(int64_t rank, gert::Shape& shape) {
    for (shape.SetScalar(); rank > 0; --rank) shape.AppendDim(ge::UNKNOWN_DIM);
    return ge::GRAPH_SUCCESS;
}

template <class T>
void GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape) {
    shape.SetScalar();
    for (int64_t index = 0; index < tensor->GetShapeSize(); ++index) shape.AppendDim(tensor->GetData<T>()[index]);
}

inline bool BroadcastShape(const gert::Shape* first, const gert::Shape* second, gert::Shape* result) {
    if (first->GetDimNum() < second->GetDimNum()) std::swap(first, second);
    gert::Shape joined = *first;
    for (size_t axis = 0, extra = first->GetDimNum() - second->GetDimNum(); axis < second->GetDimNum(); ++axis) {
        int64_t &size = joined[extra + axis], other = second->GetDim(axis);
        if (size == 1) size = other;
        OP_CHECK_IF(other != 1 && other != size,
                    OP_LOGE("", "%s and %s do not broadcast", ToString(*first), ToString(*second)), return false);
    }
    *result = joined;
    return true;
}
inline bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result) {
    gert::Shape joined;
    for (const gert::Shape* shape : shapes) {
        if (!BroadcastShape(&joined, shape, &joined)) return false;
    }
    *result = joined;
    return true;
}

inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
    for (size_t index = 0; index < context->GetOutputsNum(); ++index) {
        *context->GetOutputShape(index) = *context->GetInputShape(0);
    }
    return ge::GRAPH_SUCCESS;
}
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
    std::vector<const gert::Shape*> shapes;
    for (size_t index = 0; index < inputs; ++index) shapes.push_back(context->GetInputShape(index));
    return BroadcastShape(shapes, context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
    return InferShape4Broadcast(context, 2);
}

template <class T>
ge::graphStatus Reduced(const gert::Shape* input, const T* axes, int32_t count, bool keeps_axes, gert::Shape* output) {
    int64_t rank = input->GetDimNum(), reduced = 0;
    for (const T* axis = axes; axis < axes + count; ++axis) {
        OP_CHECK_IF(*axis < -rank || *axis >= rank, OP_LOGE("", "%s has no axis %d", ToString(*input), int(*axis)),
                    return ge::GRAPH_FAILED);
        reduced |= 1 << (*axis + rank) % rank;
    }
    output->SetScalar();
    for (int64_t axis = 0; axis < rank; ++axis) {
        bool is_reduced = reduced >> axis & 1;
        if (keeps_axes || !is_reduced) output->AppendDim(is_reduced ? 1 : input->GetDim(axis));
    }
    return ge::GRAPH_SUCCESS;
}
template <class T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* input, const T* axes, int32_t count, gert::Shape* output) {
    return Reduced(input, axes, count, true, output);
}
template <class T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* input, const T* axes, int32_t count, gert::Shape* output) {
    return Reduced(input, axes, count, false, output);
}

// The second input has the axes, and the first attribute says whether to keep them.
inline ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context) {
    const gert::Tensor* tensor = context->GetInputTensor(1);
    const bool* keeps_axes = context->GetAttrs()->GetBool(0);
    OP_CHECK_IF(!tensor || !tensor->values, OP_LOGE("", "the axes have no values"), return ge::GRAPH_FAILED);
    gert::Shape axes;
    (tensor->type == ge::DT_INT32 ? GetValueToShape<int32_t> : GetValueToShape<int64_t>)(tensor, axes);
    return Reduced(context->GetInputShape(0), &axes[0], axes.GetDimNum(), keeps_axes && *keeps_axes,
                   context->GetOutputShape(0));
}

struct AiCoreParams {
    uint64_t ubSize, blockDim, numBlocks, aicNum, l1Size, l0aSize, l0bSize, l0cSize;
};
struct CompileInfoCommon {
    uint32_t aivNum, aicNum;
    uint64_t ubSize, l1Size, l0aSize, l0bSize, l0cSize, l2CacheSize;
    int64_t coreNum;
    int32_t socVersion;
};

// A tiling written as a row of steps. One that is not capable leaves the call to the next that is registered.
class TilingBaseClass {
public:
    explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
    virtual ~TilingBaseClass() = default;
    virtual void Reset(gert::TilingContext* context) { context_ = context; }

    ge::graphStatus DoTiling() {
        using Self = TilingBaseClass;
        for (auto step : {&Self::GetShapeAttrsInfo, &Self::GetPlatformInfo, &Self::RequireCapable, &Self::DoOpTiling,
                          &Self::DoLibApiTiling, &Self::GetWorkspaceSize, &Self::PostTiling}) {
            if (ge::graphStatus status = (this->*step)()) return status;
        }
        return context_->SetTilingKey(GetTilingKey());
    }

protected:
    virtual bool IsCapable() = 0;
    virtual ge::graphStatus GetPlatformInfo() = 0;
    virtual ge::graphStatus GetShapeAttrsInfo() = 0;
    virtual ge::graphStatus DoOpTiling() = 0;
    virtual ge::graphStatus DoLibApiTiling() = 0;
    virtual ge::graphStatus GetWorkspaceSize() = 0;
    virtual ge::graphStatus PostTiling() = 0;
    virtual uint64_t GetTilingKey() const = 0;
    virtual void DumpTilingInfo() {}

    gert::TilingContext* context_;
    std::unique_ptr<platform_ascendc::PlatformAscendC> ascendcPlatform_;
    uint32_t blockDim_ = 0, numBlocks_ = 0;
    uint64_t workspaceSize_ = 0, tilingKey_ = 0;
    AiCoreParams aicoreParams_ = {};

private:
    ge::graphStatus RequireCapable() { return IsCapable() ? ge::GRAPH_SUCCESS : ge::GRAPH_PARAM_INVALID; }
};

}  // namespace Ops::Base

#define OPBASE_API
