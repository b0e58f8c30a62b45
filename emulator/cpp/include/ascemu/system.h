// The calls that must be written in C++: those that are constant expressions, take their type from an argument, or
// answer from what a core is told when it starts.
#pragma once

#include <stdio.h>

#include "ascemu/names.h"

#define g_coreType (+::ascemu::core.kind)
#define ASCEND_IS_AIC (g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV (g_coreType == ::AscendC::AIV)
#define ASCEND_IS_NOT_AIC (g_coreType != ::AscendC::AIC)
#define ASCEND_IS_NOT_AIV (g_coreType != ::AscendC::AIV)

// As in a build for the chip, the vendor's debugging checks compile to nothing.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)
#define ASCENDC_REPORT_NOT_SUPPORT(...)

#define ascendc_assert(condition, ...) \
    ((condition) ? void() : ::ascemu::Call(ASCEMU_HERE, "ascendc_assert", {}, {false, ##__VA_ARGS__}))
#undef assert
#define assert ascendc_assert
#define PRINTF printf
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

// The index and count of blocks, whichever of its cores asks.
inline const int64_t &block_idx = ascemu::core.block, &block_num = ascemu::core.block_count;
inline int64_t get_block_idx() { return ascemu::core.block; }
inline int64_t get_block_num() { return ascemu::core.block_count; }
inline int64_t get_subblockid() { return ascemu::core.sub_block_index; }
inline int64_t get_subblockdim() { return ascemu::core.sub_block_count; }

// An address in UB, as a pointer that can also be read and written through.
inline uint64_t get_imm(uint64_t address, ascemu::Site site = ASCEMU_HERE) {
    return ascemu::Call<uint64_t>(site, "ascemu::pointer_into_ub", {}, {address});
}
constexpr uint64_t sbitset0(uint64_t word, int64_t bit) { return word & ~(uint64_t{1} << bit); }
constexpr uint64_t sbitset1(uint64_t word, int64_t bit) { return word | (uint64_t{1} << bit); }

namespace ascemu {

template <class T>
auto Printable(const T& value) {
    if constexpr (std::is_class_v<T>) {
        return +value;
    } else {
        return value;
    }
}
template <class T, size_t N>
const T* Printable(const T (&text)[N]) {
    return text;
}

template <class T>
using IfNumber = std::enable_if_t<std::is_convertible_v<T, double>>;

}  // namespace ascemu

template <class First, class... Rest>
int printf(const char* format, const First& first, const Rest&... rest) {
    if (!ascemu::core.on_device) return fprintf(stdout, format, ascemu::Printable(first), ascemu::Printable(rest)...);
    ascemu::Call(ASCEMU_CALLER, "printf", {}, {format, first, rest...});
    return 0;
}

// The compiler's scalar functions. The empty pack makes each lose to any other of its name, such as the library's.
template <class A, class B, class... None, class = ascemu::IfNumber<A>>
constexpr std::common_type_t<A, B> min(A a, B b, None...) {
    return b < a ? b : a;
}
template <class A, class B, class... None, class = ascemu::IfNumber<A>>
constexpr std::common_type_t<A, B> max(A a, B b, None...) {
    return a < b ? b : a;
}
template <class T, class... None, class = ascemu::IfNumber<T>>
constexpr T abs(T value, None...) {
    return value <= 0 ? T(0 - value) : value;
}
template <class T, class... None, class = ascemu::IfNumber<T>>
auto sqrt(T value, None...) {
    return static_cast<std::conditional_t<std::is_integral_v<T>, double, T>>(__builtin_sqrt(value));
}

namespace AscendC {

using ::printf;

inline int64_t GetBlockIdx() { return ascemu::core.block_index; }
inline int64_t GetBlockNum() { return ascemu::core.block_count; }
inline int64_t GetSubBlockIdx() { return ascemu::core.sub_block_index; }
inline int64_t GetSubBlockNum() { return ascemu::core.sub_block_count; }
inline int64_t GetTaskRation() { return ascemu::core.sub_block_count; }
inline int64_t GetTaskRatio() { return ascemu::core.sub_block_count; }

inline void Barrier() {}  // it only keeps the compiler from reordering

constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return Ceil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return Ceil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr int16_t GetDataBlockSizeInBytes() { return 32; }
constexpr uint32_t GetVecLen() { return 256; }

template <class From, class To, RoundMode mode>
To ScalarCast(From value, ascemu::Site site = ASCEMU_HERE) {
    return ascemu::Call<To>(site, "ScalarCast", {ascemu::TypeArg<From>(), ascemu::TypeArg<To>(), mode}, {value});
}
template <class T>
constexpr float ToFloat(const T& value) {
    return value;
}
constexpr bfloat16_t ToBfloat16(float value) { return value; }
template <class From, class To, RoundMode mode>
To Cast(From value, ascemu::Site site = ASCEMU_HERE) {
    return ScalarCast<From, To, mode>(value, site);
}
constexpr bfloat16_t Cast(float value) { return value; }
constexpr float Cast(bfloat16_t value) { return value; }

// This core's share of an array, in kernels of 2023.
template <class T>
uint8_t* ParamOffset(uint8_t* array, uint64_t elements) {
    return array + GetBlockIdx() * elements * sizeof(T);
}

class TPipe : public ascemu::methods::TPipeMethods<ascemu::Object, void> {
public:
    TPipe(ascemu::Site site = ASCEMU_HERE) : site_(site) {
        ascemu::Call(site, "TPipe", {}, {*this});
        ascemu::core.pipe = this;
    }
    TPipe(const TPipe&) = delete;
    ~TPipe() { Destroy(site_); }

    void Init(ascemu::Site site = ASCEMU_HERE) {
        ascemu::Call(site, "TPipe::Init", {}, {*this});
        ascemu::core.pipe = this;
    }

private:
    ascemu::Site site_;
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(ascemu::core.pipe); }

namespace AscendC {
using ::GetTPipePtr;
}
