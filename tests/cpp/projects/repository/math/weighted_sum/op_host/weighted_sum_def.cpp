// y[i] = lambda + the sum over k of weights[k] * x[k][i], for the first `count` elements.
#include "register/op_def_registry.h"

namespace ops {

class WeightedSum : public OpDef {
public:
    explicit WeightedSum(const char* name) : OpDef(name) {
        Input("x").ParamType(DYNAMIC).DataType({ge::DT_FLOAT16, ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_INT4});
        Input("count").ParamType(REQUIRED).DataTypeList({ge::DT_INT64}).ValueDepend(OPTIONAL);
        Output("y").DataType({ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_INT4}).AutoContiguous();
        Attr("weights").AttrType(REQUIRED).ListFloat();
        Attr("lambda").AttrType(OPTIONAL).Float(0.1);
        Attr("fault").AttrType(OPTIONAL).String("none");
        Attr("rows").AttrType(OPTIONAL).ListListInt({{1}, {2, 3}});
        Attr("staged").AttrType(OPTIONAL).Bool(true);
        OpAICoreConfig config;
        config.DynamicShapeSupportFlag(true).ExtendCfgInfo("opFile.value", "weighted_sum");
        AICore().AddConfig("ascend910b", config);
    }
};

OP_ADD(WeightedSum);

}  // namespace ops
