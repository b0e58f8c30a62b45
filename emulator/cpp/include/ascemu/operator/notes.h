// How an operator's host code tells Python what it defines and what it has computed.
#pragma once

#include "ascemu/call.h"

namespace ascemu {

// operators/host_program.py collects these.
inline void Note(const char* kind, Args values) { Call(Site{"", 0}, "ascemu::note", {}, {kind, values}); }

template <class T>
constexpr uint32_t NumberOf() {
    uint32_t hash = 0;
    for (const char* letter = __PRETTY_FUNCTION__; *letter; ++letter) hash = hash * 1000003u + *letter;
    return hash >> 1;
}

// Python reads a tiling structure's fields from the debug information, where it looks for this template's name.
template <class T, uint32_t number>
struct TilingLayout {
    T* structure;
};

template <class T>
inline TilingLayout<T, NumberOf<T>()> tiling_layout;

// The structure that the tiling function has last written.
inline const void* written_layout;
inline uint32_t written_number;

template <class T>
void NoteWritten() {
    written_layout = &tiling_layout<T>;  // using it keeps it in the debug information
    written_number = NumberOf<T>();
}

template <class T>
bool NoteRegistered(const char* operator_name) {
    NoteWritten<T>();
    Note("registered", {operator_name, written_number});
    return true;
}

}  // namespace ascemu

#define ASCEMU_JOIN_(a, b) a##b
#define ASCEMU_JOIN(a, b) ASCEMU_JOIN_(a, b)
#define ASCEMU_UNIQUE ASCEMU_JOIN(ascemu_registered_, __COUNTER__)
