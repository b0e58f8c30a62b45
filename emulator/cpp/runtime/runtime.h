// The part of the child process that is the same for every kernel. process.py is the other end of its channel.
#pragma once

#include "ascemu/prelude.h"

// The linker wraps these, so that copies through device pointers are seen.
extern "C" void* __real_memcpy(void*, const void*, size_t);
extern "C" void* __real_memmove(void*, const void*, size_t);
extern "C" void* __real_memset(void*, int, size_t);

namespace ascemu {

constexpr size_t kMostCallWords = 4096, kMostFrames = 48;

struct Backtrace {
    Word addresses[kMostFrames + 1];
    size_t count = 0;

    Arg AsList() const { return Arg(&kListOf<Word>, addresses, count, {}); }
};

// channel.cpp

// Appends a call that needs no reply.
void Log(const Word* words, size_t count);
// Appends a call, and sends the log with the text that defines the call's form if that is new. Returns once Python
// has replayed the call and replaced its words with the reply.
void Ask(Word* words, size_t count, const char* text, size_t text_size);
// Whether an address lies in the running core's stack.
bool IsInStack(const void* address);
// Whether an address lies just beyond the running core's stack.
bool IsStackGuard(const void* address);

// hooks.cpp

// Basic blocks that the running core may still execute.
extern int64_t budget;
// A few return addresses on the running core's stack, among which Python looks for those in the user's code. Frame
// pointers are much quicker to follow than the unwinder's tables.
Backtrace Callers();
// Maps the scratch pages that stand for some device memory, until the next basic block.
void MapScratch(const void* address, size_t size);
// Brings device memory to its scratch page. With no site, the access is put down to the callers.
void ReadDevice(const void* address, size_t size, const Site& site);
// Logs the raw write to device memory that has been made since the last event, if any.
void SettleWrite();
void CatchSignals();

}  // namespace ascemu
