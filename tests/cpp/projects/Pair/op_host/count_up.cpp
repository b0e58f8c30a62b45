// Adds 0, 1, 2... to its output, which the caller must have prepared. It has no shape inference.
#include "pair_tiling.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
    return optiling::Save(context, context->GetOutputShape(0)->GetStorageShape().GetShapeSize());
}

struct CountUp : ops::OpDef {
    explicit CountUp(const char* name) : OpDef(name) {
        Input("step").DataType({ge::DT_INT32}).Scalar();
        Output("y").Follow("step", ops::FollowType::DTYPE);
        AICore().SetTiling(Tile).AddConfig("ascend910b");
    }
};
OP_ADD(CountUp);
