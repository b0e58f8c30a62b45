// y = x * scale + shift, and + bias if there is one: the definition, the shape inference and the tiling.
#include <algorithm>

#include "log/log.h"
#include "register/op_def_registry.h"
#include "scale_shift_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

constexpr uint64_t kTile = 2048;
constexpr uint64_t kWithoutBias = 1, kWithBias = 2;

static ge::graphStatus Tile(gert::TilingContext* context) {
    uint64_t length = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
    const gert::StorageShape* bias = context->GetOptionalInputShape(1);
    if (bias && bias->GetStorageShape() != context->GetInputShape(0)->GetStorageShape()) {
        OP_LOGE(context->GetNodeName(), "bias must have the shape of x");
        return ge::GRAPH_FAILED;
    }

    ScaleShiftTilingData tiling;
    tiling.set_length(length);
    tiling.set_tile(kTile);
    tiling.set_buffers(2);
    tiling.set_scale(*context->GetAttrs()->GetFloat(0));
    tiling.set_shift(*context->GetAttrs()->GetFloat(1));
    tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());

    uint64_t cores = platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv();
    context->SetBlockDim(std::min(cores, (length + kTile - 1) / kTile));
    context->SetTilingKey(bias ? kWithBias : kWithoutBias);
    context->GetWorkspaceSizes(1)[0] = 0;
    return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

class ScaleShift : public OpDef {
public:
    explicit ScaleShift(const char* name) : OpDef(name) {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
        Input("bias").ParamType(OPTIONAL).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
        Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
        Attr("scale").AttrType(OPTIONAL).Float(1.0);
        Attr("shift").AttrType(OPTIONAL).Float(0.0);
        SetInferShape(InferShape);
        AICore().SetTiling(optiling::Tile).AddConfig("ascend910b").AddConfig("ascend910_93");
    }
};

OP_ADD(ScaleShift);

}  // namespace ops
