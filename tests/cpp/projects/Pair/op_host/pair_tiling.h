#pragma once

#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(Extent)
TILING_DATA_FIELD_DEF_ARR(uint16_t, 2, sizes);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ExtentOp, Extent)

BEGIN_TILING_DATA_DEF(PairTiling)
TILING_DATA_FIELD_DEF(bool, unused);
TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube);
TILING_DATA_FIELD_DEF_STRUCT(Extent, extent);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(CountUp, PairTiling)
REGISTER_TILING_DATA_CLASS(KeepPositive, PairTiling)

inline ge::graphStatus Save(gert::TilingContext* context, uint16_t length) {
    PairTiling tiling;
    tiling.SetDataPtr(context->GetRawTilingData()->GetData());
    uint16_t sizes[] = {1, length};
    tiling.extent.set_sizes(sizes);
    tiling.cube.set_baseM(16);
    context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
    return context->SetBlockDim(1);
}

}  // namespace optiling
