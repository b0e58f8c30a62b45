#include "exe_graph/runtime/infer_shape_context.h"

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
    context->GetOutputShape(0)->SetDimNum(1);
    context->GetOutputShape(0)->SetDim(0, *context->GetRequiredInputTensor(1)->GetData<int64_t>());
    return ge::GRAPH_SUCCESS;
}

IMPL_OP_INFERSHAPE(WeightedSum).InferShape(InferShape);

}  // namespace ops
