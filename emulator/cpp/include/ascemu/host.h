// The host's side of the library: the platform, the Matmul tiler and the sizes of temporary buffers.
#pragma once

#include <errno.h>
#include <stdio.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ascemu/matmul_names.h"
// Generated declarations go on from those of kernels.
#include "ascemu/generated/host.h"

// The bounded copies of securec.h, which the vendor's host headers include.
using errno_t = int;
constexpr errno_t EOK = 0;
inline int memcpy_s(void* to, size_t room, const void* from, size_t size) {
    return size > room || !to || !from ? ERANGE : (memmove(to, from, size), EOK);
}
inline int memset_s(void* to, size_t room, int value, size_t size) {
    return size > room || !to ? ERANGE : (memset(to, value, size), EOK);
}

namespace ge {

// Numbered as Python's host.DataType is.
enum DataType {
    DT_FLOAT = 0,
    DT_FLOAT16 = 1,
    DT_INT8 = 2,
    DT_INT32 = 3,
    DT_UINT8 = 4,
    DT_INT16 = 6,
    DT_UINT16 = 7,
    DT_UINT32 = 8,
    DT_INT64 = 9,
    DT_UINT64 = 10,
    DT_DOUBLE = 11,
    DT_BOOL = 12,
    DT_STRING = 13,
    DT_COMPLEX64 = 16,
    DT_COMPLEX128 = 17,
    DT_QINT8 = 18,
    DT_QINT16 = 19,
    DT_QINT32 = 20,
    DT_QUINT8 = 21,
    DT_QUINT16 = 22,
    DT_BF16 = 27,
    DT_UNDEFINED = 28,
    DT_INT4 = 29,
    DT_UINT1 = 30,
    DT_INT2 = 31,
    DT_UINT2 = 32,
    DT_COMPLEX32 = 33,
    DT_HIFLOAT8 = 34,
    DT_FLOAT8_E5M2 = 35,
    DT_FLOAT8_E4M3FN = 36,
    DT_FLOAT8_E8M0 = 37,
    DT_FLOAT4_E2M1 = 40,
    DT_FLOAT4_E1M2 = 41,
    DT_MAX,
};

class Shape {
public:
    Shape() = default;
    explicit Shape(const std::vector<int64_t>& sizes) : sizes_(sizes) {}

    size_t GetDimNum() const { return sizes_.size(); }
    int64_t GetDim(size_t axis) const { return axis < sizes_.size() ? sizes_[axis] : 0; }
    std::vector<int64_t> GetDims() const { return sizes_; }
    int64_t GetShapeSize() const {
        int64_t elements = sizes_.empty() ? 0 : 1;
        for (int64_t size : sizes_) elements *= size;
        return elements;
    }

    // As an argument, it is a list of its sizes.
    const int64_t* data() const { return sizes_.data(); }
    size_t size() const { return sizes_.size(); }

private:
    std::vector<int64_t> sizes_;
};

}  // namespace ge

namespace matmul_tiling {
using namespace ascemu::host;
}

namespace platform_ascendc {

using namespace ascemu::host;

class PlatformAscendC : public ascemu::methods::PlatformAscendCMethods<ascemu::Object, void> {
public:
    // The chip of the current device. A tiling function passes its context's platform, which is that chip.
    explicit PlatformAscendC(const void* = nullptr, const char* chip = nullptr, ascemu::Site site = ASCEMU_HERE) {
        ascemu::Call(site, "ascemu::platform", {}, {*this, chip});
    }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* chip = nullptr, ascemu::Site site = ASCEMU_HERE) {
        static PlatformAscendC instance(nullptr, chip, site);
        return &instance;
    }
};

}  // namespace platform_ascendc
