// What the vendor's compiler knows without any header. Every source file starts with this one.
#pragma once

#include <typeinfo>

#include "ascemu/call.h"

// Address spaces are told apart by address, so their qualifiers are empty.
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __aicore__
#define __host__
#define __host_aicore__
#define __sync_alias__
#define __sync_noalias__
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __check_sync_alias__
#define __kfc_workspace__
#define __schedmode__(...)
#define __forceinline__ inline
#define __BLOCK_LOCAL__ __attribute__((section("ascemu_block_local")))
#define GM_ADDR __gm__ uint8_t*

// `__global__`, `__vector__`, `__cube__`, `__mix__` and these markers are read and removed by rewrite.py.
#define KERNEL_TASK_TYPE_DEFAULT(type) __ascemu_kernel_type__(type)
#define KERNEL_TASK_TYPE(key, type) __ascemu_kernel_type__(key, type)

namespace ascemu {

struct KernelInfo {
    const char* name;
    Site site;
    const char* type;  // a name of Python's KernelType
    bool inferred, matmul_cube_only;
    const char* pointer_names;  // separated by spaces
    const char* tag = "";
};

// The kernel type that `__mix__(cubes, vectors)` declares.
constexpr const char* MixedType(int cubes, int vectors) {
    const char* names[2][3] = {{"", "MIX_AIV_1_0", "MIX_AIV_1_0"}, {"MIX_AIC_1_0", "MIX_AIC_1_1", "MIX_AIC_1_2"}};
    return cubes >= 0 && cubes <= 1 && vectors >= 0 && vectors <= 2 ? names[cubes][vectors] : "";
}

extern uint64_t tiling_key;

// A kernel's body becomes a lambda that holds its arguments. Calling the kernel on the host keeps the lambda, and the
// Start that follows, which was `<<<>>>`, runs a copy of it on each core.
void Keep(const KernelInfo& info, Args pointers, void* body, size_t size, void (*run)(void*), void (*drop)(void*));
void Start(const Site& site, const Arg& blocks, const Arg& = kNone, const Arg& = kNone, const Arg& = kNone);

template <class Body>
void Kernel(const KernelInfo& info, Args pointers, Body body) {
    if (core.on_device) return body();
    auto run = [](void* kept) { Body (*static_cast<Body*>(kept))(); };
    Keep(info, pointers, new Body(body), sizeof body, run, [](void* kept) { delete static_cast<Body*>(kept); });
}

// Code that asks the preprocessor for the kind of core is built twice, and cube cores run in a second process. Each
// kernel tells Python its `Tag`, and how to launch it there from the bytes of the first process's lambda.
template <class Tag, class Body>
struct Twin {
    static void Adopt(void*, char* bytes) {
        Kernel({"", {"", 0}, "", false, false, ""}, {}, *reinterpret_cast<Body*>(bytes));
    }
    static inline bool is_known =
        (Call(Site{"", 0}, "ascemu::twin", {}, {typeid(Tag*).name(), reinterpret_cast<Word>(&Adopt)}), true);
};

template <class Tag, class Body>
void TwinKernel(KernelInfo info, Args pointers, Body body) {
    info.tag = Twin<Tag, Body>::is_known ? typeid(Tag*).name() : "";
    Kernel(info, pointers, body);
}

// An entry tells Python its parameters' types, and how to call it with their bytes.
template <class T>
constexpr const char* ParameterKind() {
    if constexpr (std::is_enum_v<T>) {
        return kElementName<std::underlying_type_t<T>>;
    } else {
        return std::is_pointer_v<T> ? "pointer" : kElementName<T>;
    }
}

struct Unpacker {
    char* next;
    template <class T>
    T& Take() {
        char* bytes = next;
        next += (sizeof(T) + 63) / 64 * 64;
        return *reinterpret_cast<T*>(bytes);
    }
};

template <class... Parameters>
struct Invocation {
    Invocation(void (*kernel)(Parameters...), std::decay_t<Parameters>&... values) { kernel(values...); }

    static void Run(void (*kernel)(Parameters...), char* bytes) {
        Unpacker unpacker{bytes};
        Invocation{kernel, unpacker.Take<std::decay_t<Parameters>>()...};  // braces evaluate in order
    }
};

template <class... Parameters>
bool Entry(const char* name, const char* parameter_names, void (*kernel)(Parameters...), const Site& site) {
    auto invoker = reinterpret_cast<Word>(&Invocation<Parameters...>::Run);
    Call(site, "ascemu::entry", {},
         {name, parameter_names, invoker, reinterpret_cast<Word>(kernel),
          Args{Arg{ParameterKind<std::decay_t<Parameters>>(), sizeof(Parameters)}...}});
    return true;
}

inline bool Template(const char* name) {
    Call(Site{"", 0}, "ascemu::template", {}, {name});
    return true;
}

}  // namespace ascemu
