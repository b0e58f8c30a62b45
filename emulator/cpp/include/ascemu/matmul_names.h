// What Matmul's own headers declare outside any namespace. A kernel that does without them may use these names itself.
#pragma once

#include "ascemu/kernel.h"

using AscendC::BatchMode, AscendC::BatchOutMode, AscendC::CubeFormat, AscendC::IterateOrder, AscendC::LayoutMode;
using AscendC::CFG_IBSHARE_NORM, AscendC::CFG_MDL, AscendC::CFG_NORM, AscendC::GetMMConfig;
using AscendC::GetBasicConfig, AscendC::GetIBShareNormConfig, AscendC::GetMDLConfig, AscendC::GetNormalConfig;
using AscendC::GetSpecialBasicConfig, AscendC::GetSpecialMDLConfig, AscendC::MatmulApiStaticTiling;
using AscendC::MatmulBatchParams, AscendC::MatmulBiasParams, AscendC::MatmulConfig, AscendC::MatmulFuncParams;
using AscendC::MatmulConfigMode, AscendC::ScheduleType;
using AscendC::MatmulQuantParams, AscendC::MatmulShapeParams;
