// What the generated methods return, beyond the generated structures.
#pragma once

#include "ascemu/generated/values.h"

namespace AscendC {

template <class T>
class LocalTensor;
template <class T>
class GlobalTensor;

struct ShapeInfo {
    using Described = void;
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[8] = {}, originalShape[8] = {};
    DataFormat dataFormat = DataFormat::ND;

    ShapeInfo() = default;
    ShapeInfo(uint8_t axes, const uint32_t* sizes, DataFormat format = DataFormat::ND)
        : ShapeInfo(axes, sizes, axes, sizes, format) {}
    ShapeInfo(uint8_t axes, const uint32_t* sizes, uint8_t originalAxes, const uint32_t* originalSizes,
              DataFormat format = DataFormat::ND)
        : shapeDim(axes), originalShapeDim(originalAxes), dataFormat(format) {
        for (int i = 0; i < axes && i < 8; ++i) shape[i] = sizes[i];
        for (int i = 0; i < originalAxes && i < 8; ++i) originalShape[i] = originalSizes[i];
    }
    void Describe(ascemu::Walker& walker) const {
        ascemu::Fields(walker, "ShapeInfo", {shapeDim, shape, originalShapeDim, originalShape, dataFormat});
    }
};

}  // namespace AscendC
