// What an operator's shape inference, type inference and tiling functions are called with.
#pragma once

#include "ascemu/operator/notes.h"
#include "ascemu/operator/tensors.h"

namespace gert {

// Where the tensors of one declared input or output lie among all the tensors of a call.
struct AnchorInstanceInfo {
    size_t start, count;
    size_t GetInstanceStart() const { return start; }
    size_t GetInstanceNum() const { return count; }
};

}  // namespace gert

namespace ascemu {

// A call's inputs, or its outputs. A plain index counts the tensors that are present, and not those declared.
struct Tensors {
    std::vector<gert::Tensor> present;
    std::vector<gert::AnchorInstanceInfo> declared;

    gert::Tensor* At(size_t index) const {
        return index < present.size() ? const_cast<gert::Tensor*>(&present[index]) : nullptr;
    }
    const gert::AnchorInstanceInfo* Anchor(size_t index) const {
        return index < declared.size() ? &declared[index] : nullptr;
    }
    gert::Tensor* Member(size_t index, size_t member) const {
        return Anchor(index) && member < declared[index].count ? At(declared[index].start + member) : nullptr;
    }
};

}  // namespace ascemu

// The four ways to name an input, for a fact that `Of` takes from its tensor.
#define ASCEMU_INPUT_GETTERS(Fact, Of)                                                      \
    auto GetInput##Fact(size_t index) const { return Of(inputs.At(index)); }                \
    auto GetRequiredInput##Fact(size_t index) const { return Of(inputs.Member(index, 0)); } \
    auto GetOptionalInput##Fact(size_t index) const { return Of(inputs.Member(index, 0)); } \
    auto GetDynamicInput##Fact(size_t index, size_t member) const { return Of(inputs.Member(index, member)); }

namespace gert {

struct ComputeNodeInfo {
    const char* name;
    ascemu::Tensors inputs, outputs;
    RuntimeAttrs attributes;

    const char* GetNodeName() const { return name; }
    const char* GetNodeType() const { return name; }
    const RuntimeAttrs* GetAttrs() const { return &attributes; }
    size_t GetInputsNum() const { return inputs.present.size(); }
    size_t GetOutputsNum() const { return outputs.present.size(); }
    size_t GetIrInputsNum() const { return inputs.declared.size(); }
    size_t GetIrOutputsNum() const { return outputs.declared.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t index) const { return inputs.Anchor(index); }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t index) const { return outputs.Anchor(index); }
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return inputs.At(index); }
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return outputs.At(index); }
};

struct ExtendedKernelContext : ComputeNodeInfo {
    const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
    size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const { return inputs.Anchor(index); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t index) const { return outputs.Anchor(index); }
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return outputs.At(index); }
    ASCEMU_INPUT_GETTERS(Desc, static_cast<const CompileTimeTensorDesc*>)
    ASCEMU_INPUT_GETTERS(Tensor, static_cast<const Tensor*>)
};

struct InferShapeContext : ExtendedKernelContext {
    static const Shape* ShapeOf(const Tensor* tensor) { return tensor ? &tensor->GetOriginShape() : nullptr; }
    ASCEMU_INPUT_GETTERS(Shape, ShapeOf)
    Shape* GetOutputShape(size_t index) { return const_cast<Shape*>(ShapeOf(outputs.At(index))); }
};

struct InferDataTypeContext : ExtendedKernelContext {
    static ge::DataType TypeOf(const Tensor* tensor) { return tensor ? tensor->type : ge::DT_UNDEFINED; }
    ASCEMU_INPUT_GETTERS(DataType, TypeOf)
    ge::DataType GetOutputDataType(size_t index) const { return TypeOf(outputs.At(index)); }
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
        if (!outputs.At(index)) return ge::GRAPH_PARAM_INVALID;
        outputs.At(index)->type = type;
        return ge::GRAPH_SUCCESS;
    }
};

// Ranges are for graphs with unknown shapes, so a function that takes this is compiled and never called.
template <class T>
struct Range {
    T *min, *max;
    T* GetMin() const { return min; }
    T* GetMax() const { return max; }
    void SetMin(T* value) { min = value; }
    void SetMax(T* value) { max = value; }
};
using TensorRange = Range<Tensor>;

struct InferShapeRangeContext : ExtendedKernelContext {
    const Range<Shape>* GetInputShapeRange(size_t) const { return nullptr; }
    const TensorRange* GetInputTensorRange(size_t) const { return nullptr; }
    Range<Shape>* GetOutputShapeRange(size_t) { return nullptr; }
};

class TilingData {
public:
    size_t GetCapacity() const { return sizeof bytes_; }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    void* GetData() { return bytes_; }
    const void* GetData() const { return bytes_; }
    template <class T>
    ge::graphStatus Append(const T* values, size_t count) {
        if (count > (sizeof bytes_ - size_) / sizeof(T)) return ge::GRAPH_FAILED;
        memcpy(bytes_ + size_, values, count * sizeof(T));
        size_ += count * sizeof(T);
        return ge::GRAPH_SUCCESS;
    }
    template <class T>
    ge::graphStatus Append(const T& value) {
        if constexpr (std::is_class_v<T>) {
            if (size_ == 0) ascemu::NoteWritten<T>();
        }
        return Append(&value, 1);
    }

private:
    size_t size_ = 0;
    alignas(64) char bytes_[1 << 18] = {};
};

struct TilingParseContext : ExtendedKernelContext {
    void* compile_info = nullptr;

    fe::PlatFormInfos* GetPlatformInfo() const {
        static fe::PlatFormInfos platform;
        return &platform;
    }
    const char* GetCompiledJson() const { return "{}"; }
    template <class T>
    T* GetCompiledInfo() const {
        return static_cast<T*>(compile_info);
    }
};

struct TilingContext : ExtendedKernelContext {
    const void* compile_info = nullptr;
    uint64_t key = 0;
    uint32_t blocks = 0;
    size_t workspace_count = 0, workspaces[16] = {};
    TilingData data;

    static const StorageShape* ShapeOf(const Tensor* tensor) { return tensor ? &tensor->shape : nullptr; }
    ASCEMU_INPUT_GETTERS(Shape, ShapeOf)
    const StorageShape* GetOutputShape(size_t index) const { return ShapeOf(outputs.At(index)); }

    fe::PlatFormInfos* GetPlatformInfo() const { return TilingParseContext().GetPlatformInfo(); }
    template <class T = void>
    const T* GetCompileInfo() const {
        return static_cast<const T*>(compile_info);
    }
    int32_t GetDeterministic() const { return 0; }

    uint64_t GetTilingKey() const { return key; }
    uint32_t GetBlockDim() const { return blocks; }
    ge::graphStatus SetTilingKey(uint64_t value) { return key = value, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetBlockDim(uint32_t value) { return blocks = value, ge::GRAPH_SUCCESS; }
    ge::graphStatus SetSimdNumBlocks(uint32_t value) { return SetBlockDim(value); }
    size_t GetWorkspaceNum() const { return workspace_count; }
    size_t* GetWorkspaceSizes(size_t count) {
        if (count > std::size(workspaces)) return nullptr;
        workspace_count = count;
        return workspaces;
    }
    TilingData* GetRawTilingData() { return &data; }
    template <class T>
    T* GetTilingData() {
        if (sizeof(T) > data.GetCapacity()) return nullptr;
        if constexpr (std::is_class_v<T>) ascemu::NoteWritten<T>();
        data.SetDataSize(sizeof(T));
        return static_cast<T*>(data.GetData());
    }

    // These steer the chip's task scheduler, and change nothing in a launch that has the chip to itself.
    ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetNeedAtomic(bool) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetAicpuBlockDim(uint32_t) { return ge::GRAPH_SUCCESS; }
    ge::graphStatus SetLocalMemorySize(uint32_t) { return ge::GRAPH_SUCCESS; }
};

}  // namespace gert
