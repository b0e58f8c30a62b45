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

// SetDataPtr makes a structure's setters write to the context's buffer. Here it is copied there when it is finished.
inline struct {
    const void* structure;
    void* buffer;
    size_t size;

    void Flush() {
        if (structure) memcpy(buffer, structure, size);
        structure = nullptr;
    }
} attached;

template <class Self>
struct HostTilingData : TilingData<Self> {
    ~HostTilingData() {
        if (attached.structure == this && attached.size == sizeof(Self)) attached.Flush();
    }
    size_t GetDataSize() const { return (sizeof(Self) + 7) / 8 * 8; }  // tilings check that it is whole words
    void SetDataPtr(void* buffer) {
        NoteWritten<Self>();
        attached = {this, buffer, sizeof(Self)};
    }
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
