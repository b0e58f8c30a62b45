// What the compiler's instrumentation calls. The user's code is built for ThreadSanitizer, but linked with this in
// its place, which sees every access through a device pointer. Coverage hooks count basic blocks.
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unwind.h>

#include "runtime.h"

namespace ascemu {

int64_t budget = INT64_MAX;

namespace {

constexpr long kTickMicroseconds = 400000;
constexpr uintptr_t kPageBytes = 1 << 16;
constexpr size_t kCallers = 12, kMostAccessBytes = 1 << 30;

// A hook runs before its store, so the bytes are taken at the next event.
struct {
    const char* address;
    size_t size;
    Backtrace callers;
} written;

// The addresses between which scratch pages are mapped. The host's other threads must not drop them.
thread_local struct {
    uintptr_t low = UINTPTR_MAX, high = 0;
} scratch;

constexpr uint32_t kUnwritten = 0x7FA5C3D1;  // a signalling NaN, which marks a store that is still to come

const void* last_block;
bool is_unwinding;

// Tells Python, which ends this process.
void Stop(const char* cause) {
    Backtrace trace;
    auto add = [](_Unwind_Context* frame, void* opaque) {
        auto& trace = *static_cast<Backtrace*>(opaque);
        int is_exact = 0;
        auto address = reinterpret_cast<const char*>(_Unwind_GetIPInfo(frame, &is_exact));
        trace.addresses[trace.count++] = SiteOf(address + is_exact).line;
        return trace.count < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
    };
    // g++ gives a block's hook no line of its own, so take that of the instruction after it.
    if (strcmp(cause, "budget") == 0) trace.addresses[trace.count++] = SiteOf(last_block).line + 1;
    if (strcmp(cause, "jump") != 0) _Unwind_Backtrace(add, &trace);
    trace.addresses[trace.count++] = SiteOf(last_block).line;
    budget = INT64_MAX;
    is_unwinding = false;  // other cores may run on, if Python is still behind this one
    Call(Site{"", 0}, "ascemu::stop", {}, {cause, trace.AsList()});
}

void OnSignal(int number, siginfo_t* info, void*) {
    if (is_unwinding) return Stop("jump");  // the stack is damaged, or the program left its code
    is_unwinding = true;
    if (number != SIGSEGV) return Stop(number == SIGFPE ? "division" : number == SIGABRT ? "abort" : "illegal");
    if (IsDevice(info->si_addr)) return Stop(core.on_device ? "unseen" : "host");
    bool is_null = info->si_code != SI_KERNEL && reinterpret_cast<uintptr_t>(info->si_addr) < kPageBytes;
    Stop(IsStackGuard(info->si_addr) ? "stack" : is_null ? "null" : "address");
}

// g++ puts no hook into `for (;;) {}`, so a timer looks for a core whose budget stands still.
void OnTick(int) {
    static int64_t seen[2];
    if (core.on_device && seen[0] == budget && seen[1] == budget) Stop("spin");
    seen[0] = seen[1];
    seen[1] = budget;
}

// Scratch lasts for one access, so that an access with no hook faults, and cannot see bytes that an earlier one left.
void DropScratch() {
    if (!scratch.high) return;
    SettleWrite();
    if (scratch.high) munmap(reinterpret_cast<void*>(scratch.low), scratch.high - scratch.low);
    scratch = {};
}

void RequireReachable(size_t size) {
    if (!core.on_device) Stop("host");
    if (size > kMostAccessBytes) Stop("address");
}

void OnRead(const void* address, size_t size) {
    if (IsDevice(address) && size > 0) ReadDevice(address, size, Site{"", 0});
}

void OnWrite(const void* address, size_t size) {
    if (!IsDevice(address) || size == 0) return;
    SettleWrite();
    RequireReachable(size);
    MapScratch(address, size);
    written = {static_cast<const char*>(address), size, Callers()};
}

void OnStore(void* address, size_t size) {
    OnWrite(address, size);
    if (IsDevice(address) && size >= sizeof kUnwritten) __real_memcpy(address, &kUnwritten, sizeof kUnwritten);
}

}  // namespace

Site SiteOf(const void* return_address) {
    static Word base = -1;
    auto first = [](dl_phdr_info* program, size_t, void*) { return base = program->dlpi_addr, 1; };
    if (base < 0) dl_iterate_phdr(first, nullptr);
    return {"", reinterpret_cast<Word>(return_address) - 1 - base};
}

Backtrace Callers() {
    Backtrace trace;
    auto frame = static_cast<void* const*>(__builtin_frame_address(0));
    for (; trace.count < kCallers && IsInStack(frame); frame = static_cast<void* const*>(frame[0])) {
        trace.addresses[trace.count++] = SiteOf(frame[1]).line;
    }
    return trace;
}

void MapScratch(const void* address, size_t size) {
    auto first = reinterpret_cast<uintptr_t>(address);
    for (uintptr_t page = first & -kPageBytes; page < first + size; page += kPageBytes) {
        mmap(reinterpret_cast<void*>(page), kPageBytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        if (page < scratch.low) scratch.low = page;
        if (page + kPageBytes > scratch.high) scratch.high = page + kPageBytes;
    }
}

void ReadDevice(const void* address, size_t size, const Site& site) {
    // To copy a structure, g++ calls the write's hook, then the read's, and only then stores.
    auto copy = written;
    bool is_copy =
        size == copy.size && size >= sizeof kUnwritten && !memcmp(copy.address, &kUnwritten, sizeof kUnwritten);
    RequireReachable(size);
    if (is_copy) written = {};
    Backtrace callers = site.line ? Backtrace{} : Callers();
    Call(site, "ascemu::read", {}, {reinterpret_cast<Word>(address), size, callers.AsList()});
    if (!is_copy) return;
    MapScratch(copy.address, size);  // another core may have run meanwhile, and dropped it
    written = copy;
}

void Load(void* to, const volatile void* from, size_t size, const Site& site) {
    auto source = const_cast<const void*>(from);
    if (IsDevice(source) && size > 0) ReadDevice(source, size, site);
    __real_memcpy(to, source, size);
    DropScratch();
}

void SettleWrite() {
    if (!written.address) return;
    auto [address, size, callers] = written;
    written.address = nullptr;
    written.size = 0;
    // Another core may run before the last piece is logged, and use the same scratch.
    char* bytes = static_cast<char*>(__real_memcpy(malloc(size), address, size));
    for (const char* next = bytes; size > 0;) {
        size_t piece = sizeof(Word);
        while (piece > size || reinterpret_cast<uintptr_t>(address) % piece) piece /= 2;
        Word bits = 0;
        __real_memcpy(&bits, next, piece);
        Call(Site{"", 0}, "ascemu::write", {}, {reinterpret_cast<Word>(address), piece, bits, callers.AsList()});
        address += piece;
        next += piece;
        size -= piece;
    }
    free(bytes);
}

void CatchSignals() {
    static char handler_stack[1 << 18];
    stack_t stack = {handler_stack, 0, sizeof handler_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = OnSignal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) sigaction(number, &action, nullptr);
    signal(SIGVTALRM, OnTick);
    itimerval ticks = {{0, kTickMicroseconds}, {0, kTickMicroseconds}};
    setitimer(ITIMER_VIRTUAL, &ticks, nullptr);
}

}  // namespace ascemu

using ascemu::OnRead;
using ascemu::OnStore;
using ascemu::OnWrite;

#define CALLER __builtin_return_address(0)
#define ACCESS_HOOKS(prefix, size)                                          \
    void prefix##read##size(const void* address) { OnRead(address, size); } \
    void prefix##write##size(void* address) { OnStore(address, size); }
#define ATOMIC_UPDATE(bits, name, builtin)                                                  \
    uint##bits##_t __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value) { \
        return builtin(at, value, __ATOMIC_SEQ_CST);                                        \
    }
#define ATOMIC_EXCHANGE(bits, name)                                                                    \
    bool __tsan_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t* old, uint##bits##_t value) { \
        return __atomic_compare_exchange_n(at, old, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    }
// g++ cannot be told to leave the host's atomics alone.
#define ATOMIC_HOOKS(bits)                                                                                          \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t* at) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); } \
    ATOMIC_UPDATE(bits, store, __atomic_exchange_n)                                                                 \
    ATOMIC_UPDATE(bits, exchange, __atomic_exchange_n)                                                              \
    ATOMIC_UPDATE(bits, fetch_add, __atomic_fetch_add)                                                              \
    ATOMIC_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                                              \
    ATOMIC_UPDATE(bits, fetch_and, __atomic_fetch_and)                                                              \
    ATOMIC_UPDATE(bits, fetch_or, __atomic_fetch_or)                                                                \
    ATOMIC_EXCHANGE(bits, compare_exchange_strong)                                                                  \
    ATOMIC_EXCHANGE(bits, compare_exchange_weak)
#define SIZED_HOOKS(size) ACCESS_HOOKS(__tsan_, size) ACCESS_HOOKS(__tsan_unaligned_, size)

extern "C" {

SIZED_HOOKS(1)
SIZED_HOOKS(2)
SIZED_HOOKS(4)
SIZED_HOOKS(8)
SIZED_HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

void __tsan_read_range(const void* address, size_t size) { OnRead(address, size); }
void __tsan_write_range(void* address, size_t size) { OnStore(address, size); }
void __tsan_init() {}
void __tsan_func_entry() {}
void __tsan_func_exit() {}
void __tsan_vptr_read() {}
void __tsan_vptr_update() {}
void __tsan_atomic_thread_fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence() {}

void* __wrap_memmove(void* to, const void* from, size_t size) {
    OnRead(from, size);
    OnWrite(to, size);
    __real_memmove(to, from, size);
    if (ascemu::IsDevice(to) || ascemu::IsDevice(from)) ascemu::DropScratch();
    return to;
}
void* __wrap_memset(void* to, int value, size_t size) {
    OnWrite(to, size);
    __real_memset(to, value, size);
    if (ascemu::IsDevice(to)) ascemu::DropScratch();
    return to;
}
void* __wrap_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memmove(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
void* __tsan_memset(void*, int, size_t) __attribute__((alias("__wrap_memset")));

// A kernel's printf with no values resolves to C's, and must keep its place among the logged calls.
int __wrap_printf(const char* format, ...) {
    va_list values;
    va_start(values, format);
    char* text = nullptr;
    int length = ascemu::core.on_device ? vasprintf(&text, format, values) : vprintf(format, values);
    va_end(values);
    if (text) ascemu::Call(ascemu::SiteOf(CALLER), "printf", {}, {"%s", text});
    free(text);
    return length;
}

void __sanitizer_cov_trace_pc() {
    ascemu::DropScratch();
    ascemu::last_block = CALLER;
    if (--ascemu::budget < 0) ascemu::Stop("budget");
}

void __ubsan_handle_divrem_overflow() { ascemu::Stop("division"); }
void __ubsan_handle_divrem_overflow_abort() { ascemu::Stop("division"); }
}
