// The positive elements, and one more than their number. Its `Tile` clashes with the other file's.
#include "pair_tiling.h"
#include "register/op_def_registry.h"

static ge::graphStatus Tile(gert::TilingContext* context) {
    return optiling::Save(context, context->GetInputTensor(0)->GetShapeSize());
}

struct KeepPositive : ops::OpDef {
    explicit KeepPositive(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_INT32});
        Output("y").Follow("x").OutputShapeDependOnCompute();
        Output("tally").Follow("x").InitValue({ops::ScalarType::INT32, 1});
        AICore().SetTiling(Tile).AddConfig("ascend910b");
    }
};
OP_ADD(KeepPositive);
