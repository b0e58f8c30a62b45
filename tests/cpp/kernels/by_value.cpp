// Structures that a call takes or returns straight through a device pointer, just after an access beside them.
#include "kernel_operator.h"

struct Pair {
    int32_t first, second;
};
struct Table {
    int32_t count, sum;
    Pair pair;
};

__aicore__ inline int32_t Sum(int32_t count, Pair pair) { return count + pair.first + pair.second; }

__aicore__ inline Pair Doubled(__gm__ Table* table) { return {2 * table->count, 2 * table->count}; }

__aicore__ inline int32_t SumOf(__gm__ Table* table) noexcept {
    int32_t count = table->count;
    return Sum(count, table->pair);  // noexcept
}

extern "C" __global__ __aicore__ void by_value(GM_ADDR words, int32_t which) {
    auto table = reinterpret_cast<__gm__ Table*>(words);
    int32_t count = table->count;
    if (which == 0) {
        Pair pair = table->pair;
        table->sum = Sum(count, pair);
    } else if (which == 1) {
        count = table->count;
        table->sum = Sum(count, table->pair);  // after a read
    } else if (which == 2) {
        table->sum = 0;
        table->sum = Sum(count, table->pair);  // after a write
    } else if (which == 3) {
        table->sum = SumOf(table);
    } else {
        table->pair = Doubled(table);  // returned
    }
}
