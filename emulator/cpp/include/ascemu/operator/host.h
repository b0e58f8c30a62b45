// All that an operator's host code is built against. The vendor's headers bring these standard ones with them.
#pragma once

#include <array>
#include <cinttypes>
#include <climits>
#include <functional>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_map>

#include "ascemu/operator/definition.h"
#include "ascemu/operator/utilities.h"

namespace ascemu {

template <class Self>
struct HostTilingData : TilingData<Self> {
    void SaveToBuffer(void* buffer, size_t capacity) const {
        NoteWritten<Self>();
        TilingData<Self>::SaveToBuffer(buffer, capacity);
    }
};

}  // namespace ascemu

// On the host, a structure also tells Python that it exists, and when it is saved.
#undef BEGIN_TILING_DATA_DEF
#undef REGISTER_TILING_DATA_CLASS
#define BEGIN_TILING_DATA_DEF(name) struct name : ::ascemu::HostTilingData<name> {
#define REGISTER_TILING_DATA_CLASS(operator_name, type) \
    static bool ASCEMU_UNIQUE = ::ascemu::NoteRegistered<type>(#operator_name);
