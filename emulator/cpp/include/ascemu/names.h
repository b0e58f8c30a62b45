// Constants, traits and namespaces that kernels take from the vendor's headers.
#pragma once

#include "ascemu/generated/calls.h"

using half = ascemu::Float16<5>;
using float16_t = half;
using bfloat16_t = ascemu::Float16<8>;
using float32_t = float;
using int4b_t = ascemu::Int4;

enum cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum dcci_dst_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace AscendC {

using ::bfloat16_t;
using ::half;
using ::int4b_t;
using TEventID = int8_t;

constexpr int32_t BLOCK_CUBE = 16, CUBE_MAX_SIZE = 256;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8, ONE_REPEAT_BYTE_SIZE = 256, MAX_REPEAT_TIMES = 255, K_MAX_DIM = 8,
                  PAD_SIZE = 4;
constexpr int32_t DEFAULT_BLK_NUM = 8, DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8;
constexpr int32_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
constexpr int32_t B8_DATA_NUM_PER_BLOCK = 32, B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B8_DATA_NUM_PER_REPEAT = 256, B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8, ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
constexpr int32_t MIX = 0, AIC = 1, AIV = 2;
constexpr uint64_t FULL_MASK = ~uint64_t{0};
constexpr float PI = 3.14159265358979f;

template <class T, T given>
using IntegralConstant = std::integral_constant<T, given>;
using TrueType = std::true_type;
using FalseType = std::false_type;
template <class A, class B>
using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B>
using Conditional = std::conditional<condition, A, B>;

template <class T, class... Allowed>
constexpr bool SupportType() {
    return (std::is_same_v<T, Allowed> || ...);
}

// The type in which the cube sums products of T.
template <class T>
struct GetMmDstType {
    using Type = std::conditional_t<std::is_same_v<T, int8_t> || std::is_same_v<T, int4b_t>, int32_t, float>;
};

struct AscendCUtils {
    // 0 makes floats saturate, and 1 lets them overflow to infinity.
    static void SetOverflow(uint64_t mode, ascemu::Site site = ASCEMU_HERE) {
        ascemu::Call(site, "SetCtrlSpr", {48, 48}, {mode});
    }
    static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(int32_t bytes) { return DEFAULT_C0_SIZE / bytes; }
};

namespace Pattern::Reduce {
struct AR {
    static constexpr ReducePattern kValue = ReducePattern::AR;
};
struct RA {
    static constexpr ReducePattern kValue = ReducePattern::RA;
};
}  // namespace Pattern::Reduce

namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1;
}

}  // namespace AscendC

// What the vendor has outside any namespace.
using pipe_t = PipeID;
using QuantMode_t = QuantModes;
using AscendC::GetSysWorkSpacePtr;

// Older names of the namespace. Some kernels reopen them, so they are no aliases.
namespace tik2 {
using namespace AscendC;
}
namespace matmul {
using namespace AscendC;
}
