#pragma once

#include "helpers/limits.h"

enum class Route : uint16_t { kDirect, kStaged };

struct Span {
    int64_t count;
    uint8_t inputs;
};

struct WeightedSumTiling {
    Route route;
    Span span;
    float weights[kMostInputs];
    float lambda = 0;
    uint32_t blocks;
    int32_t lastOfRows;
};
