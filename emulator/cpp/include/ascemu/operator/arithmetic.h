// The helpers of the vendor's operator repositories that both host code and kernels use.
#pragma once

#include <stdint.h>

namespace Ops::Base {

// A divisor of 0 leaves the number as it is.
template <class T>
constexpr T FloorDiv(T number, T divisor) {
    return divisor == 0 ? number : number / divisor;
}
template <class T>
constexpr T CeilDiv(T number, T divisor) {
    if (divisor == 0) return number;
    return number / divisor + (number % divisor != 0 && (number < 0) == (divisor < 0));
}
template <class T>
constexpr T FloorAlign(T number, T unit) {
    return FloorDiv(number, unit) * unit;
}
template <class T>
constexpr T CeilAlign(T number, T unit) {
    return CeilDiv(number, unit) * unit;
}

// Host code passes its context.
constexpr uint32_t GetUbBlockSize(const void* = nullptr) { return 32; }
constexpr uint32_t GetVRegSize(const void* = nullptr) { return 256; }

}  // namespace Ops::Base
