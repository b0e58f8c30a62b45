#include "../op_kernel/weighted_sum_tiling_data.h"
#include "../op_kernel/weighted_sum_tiling_key.h"
#include "log/log.h"
#include "op_host/tiling_base_util.h"

namespace optiling {

struct CompileInfo {
    uint64_t cores;
};

static ge::graphStatus Parse(gert::TilingParseContext* context) {
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    context->GetCompiledInfo<CompileInfo>()->cores = platform.GetCoreNumAiv();
    return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
    const gert::RuntimeAttrs* attributes = context->GetAttrs();
    const auto* weights = attributes->GetListFloat(0);
    size_t inputs = context->GetComputeNodeInfo()->GetInputInstanceInfo(0)->GetInstanceNum();
    OP_CHECK_IF(weights->GetSize() != inputs,
                OP_LOGE(context, "%zu weights for %zu inputs", weights->GetSize(), inputs), return ge::GRAPH_FAILED);

    std::string fault = attributes->GetStr(2);
    if (fault == "null") context->GetInputShape(9)->GetStorageShape().GetDimNum();  // null
    while (fault == "loop") continue;
    if (fault == "silent") return ge::GRAPH_FAILED;

    auto* tiling = context->GetTilingData<WeightedSumTiling>();
    tiling->span = {context->GetOutputShape(0)->GetStorageShape().GetShapeSize(), static_cast<uint8_t>(inputs)};
    std::copy_n(weights->GetData(), inputs, tiling->weights);
    tiling->lambda = *attributes->GetFloat(1);
    tiling->blocks = context->GetCompileInfo<CompileInfo>()->cores;
    tiling->lastOfRows = static_cast<const int64_t*>(attributes->GetListListInt(3)->Get(1)->GetData())[1];
    tiling->route = *attributes->GetBool(4) ? Route::kStaged : Route::kDirect;

    uint32_t unroll = fault == "undeclared" ? 3 : fault == "unselected" ? 2 : 8;
    ASCENDC_TPL_SEL_PARAM(context, context->GetDynamicInputDesc(0, 0)->GetDataType(), unroll);
    context->SetBlockDim(fault == "blocks" ? 0 : 1);
    platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + tiling->span.count * sizeof(float);
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(WeightedSum).Tiling(Tile).TilingParse<CompileInfo>(Parse);

}  // namespace optiling
