// The part of the child process that is the same for every kernel. process.py is the other end of its channel.
#pragma once

#include "ascemu/prelude.h"

namespace ascemu {

// Device pointers lie in this range, which is never mapped but for scratch pages. addresses.py lays it out.
constexpr uintptr_t kDeviceLow = uintptr_t{1} << 40, kDeviceHigh = uintptr_t{5} << 44;

inline bool IsDevice(const void* address) {
    return reinterpret_cast<uintptr_t>(address) - kDeviceLow < kDeviceHigh - kDeviceLow;
}

constexpr size_t kMostCallWords = 4096;

// channel.cpp

// Appends a call that needs no reply.
void Log(const Word* words, size_t count);
// Appends a call, and sends the log with the text that defines the call's form if that is new. Returns once Python
// has replayed the call and replaced its words with the reply.
void Ask(Word* words, size_t count, const char* text, size_t text_size);
// Whether an address lies just beyond the running core's stack.
bool IsStackGuard(const void* address);

// hooks.cpp

// Basic blocks that the running core may still execute.
extern int64_t budget;
// Brings device memory to its scratch page.
void ReadDevice(const void* address, size_t size, const Site& site);
// Logs the raw write to device memory that has been made since the last event, if any.
void SettleWrite();
void CatchSignals();

}  // namespace ascemu
