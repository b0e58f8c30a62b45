// The element types that C++ lacks. They are classes, so that every compiler treats them alike.
#pragma once

#include "ascemu/call.h"

namespace ascemu {

// A 16-bit float. Arithmetic on it is done in float, and rounded to nearest even when it is stored.
template <int kExponentBits>
struct Float16 {
    static constexpr int kFractionBits = 15 - kExponentBits, kBias = (1 << (kExponentBits - 1)) - 1;
    static constexpr uint16_t kInfinity = ((1 << kExponentBits) - 1) << kFractionBits;
    uint16_t bits;

    Float16() = default;
#ifndef __clang__
    // g++ would pass or return a trivial class straight through a device pointer, without calling the hooks.
    constexpr Float16(const Float16& other) : bits(other.bits) {}
    constexpr Float16& operator=(const Float16& other) { return bits = other.bits, *this; }
#endif
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, double> && !std::is_same_v<T, Float16>>>
    constexpr Float16(T value) : bits(Round(static_cast<double>(value))) {}

    constexpr operator float() const { return Widen(bits); }
    operator float() const volatile { return Widen(bits); }
    constexpr Float16 operator-() const { return -Widen(bits); }
    constexpr Float16& operator+=(float other) { return *this = Widen(bits) + other; }
    constexpr Float16& operator-=(float other) { return *this = Widen(bits) - other; }
    constexpr Float16& operator*=(float other) { return *this = Widen(bits) * other; }
    constexpr Float16& operator/=(float other) { return *this = Widen(bits) / other; }

private:
    ASCEMU_UNTRACED static constexpr uint16_t Round(double value) {
        uint64_t wide = __builtin_bit_cast(uint64_t, value);
        uint16_t sign = (wide >> 63) << 15;
        int exponent = static_cast<int>((wide >> 52) & 0x7FF) - 1023 + kBias;
        if (value != value) return sign | kInfinity | (1 << (kFractionBits - 1));
        if (exponent > 2 * kBias) return sign | kInfinity;
        int dropped = 52 - kFractionBits + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 54) return sign;
        uint64_t significand = (wide & ((uint64_t{1} << 52) - 1)) | (uint64_t{1} << 52);
        uint64_t is_odd = (significand >> dropped) & 1;
        uint64_t rounded = (significand + (uint64_t{1} << (dropped - 1)) - 1 + is_odd) >> dropped;
        // The leading one, and any carry out of the fraction, add to the exponent.
        return sign | (((exponent < 1 ? 0 : exponent - 1) << kFractionBits) + rounded);
    }

    ASCEMU_UNTRACED static constexpr float Widen(uint16_t narrow) {
        uint32_t sign = static_cast<uint32_t>(narrow >> 15) << 31, magnitude = narrow & 0x7FFF;
        uint32_t shifted = magnitude << (23 - kFractionBits);
        if (magnitude >= kInfinity) return __builtin_bit_cast(float, sign | shifted | 0x7F800000);
        float rebias = __builtin_bit_cast(float, static_cast<uint32_t>(254 - kBias) << 23);
        return __builtin_bit_cast(float, sign | shifted) * rebias;
    }
};

// As a scalar it takes a byte. Tensors pack two to a byte.
struct Int4 {
    int8_t value;

    Int4() = default;
    constexpr Int4(int given) : value(given) {}
    constexpr operator int() const { return value; }
};

template <>
inline constexpr const char* kElementName<Float16<5>> = "float16";
template <>
inline constexpr const char* kElementName<Float16<8>> = "bfloat16";
template <>
inline constexpr const char* kElementName<Int4> = "int4";

template <class T>
inline constexpr int kBitsOf = std::is_same_v<std::remove_cv_t<T>, Int4> ? 4 : 8 * sizeof(T);

}  // namespace ascemu
