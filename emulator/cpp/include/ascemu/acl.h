// The ACL runtime. Device memory is Python's. A launch ends before it returns, so streams have nothing to order.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ascemu/call.h"
#include "ascemu/elements.h"

using aclError = int;
using aclFloat16 = uint16_t;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclrtStream = void*;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000, ACL_ERROR_BAD_ALLOC = 200000;
constexpr uint32_t ACL_STREAM_FAST_LAUNCH = 1, ACL_STREAM_FAST_SYNC = 2, ACL_EVENT_SYNC = 1, ACL_EVENT_TIME_LINE = 8;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT,
};
enum aclLogLevel { ACL_DEBUG, ACL_INFO, ACL_WARNING, ACL_ERROR };
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtLastErrLevel { ACL_RT_THREAD_LEVEL };
enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
    ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
    ACL_DEV_ATTR_VECTOR_CORE_NUM = 201,
};
enum aclDataType {
    ACL_DT_UNDEFINED = -1,
    ACL_FLOAT = 0,
    ACL_FLOAT16 = 1,
    ACL_INT8 = 2,
    ACL_INT32 = 3,
    ACL_UINT8 = 4,
    ACL_INT16 = 6,
    ACL_UINT16 = 7,
    ACL_UINT32 = 8,
    ACL_INT64 = 9,
    ACL_UINT64 = 10,
    ACL_DOUBLE = 11,
    ACL_BOOL = 12,
    ACL_STRING = 13,
    ACL_COMPLEX64 = 16,
    ACL_COMPLEX128 = 17,
    ACL_BF16 = 27,
    ACL_INT4 = 29,
    ACL_COMPLEX32 = 33,
};
enum aclFormat {
    ACL_FORMAT_UNDEFINED = -1,
    ACL_FORMAT_NCHW = 0,
    ACL_FORMAT_NHWC = 1,
    ACL_FORMAT_ND = 2,
    ACL_FORMAT_NDHWC = 27,
    ACL_FORMAT_FRACTAL_NZ = 29,
    ACL_FORMAT_NCDHW = 30,
    ACL_FORMAT_NC = 35,
    ACL_FORMAT_NCL = 47,
};

namespace ascemu {

inline char recent_error[1024];  // why an operator last refused a call

inline aclError NewHandle(void** handle) {
    if (!handle) return ACL_ERROR_INVALID_PARAM;
    *handle = new double();  // an event keeps its time here
    return ACL_SUCCESS;
}
inline aclError DropHandle(void* handle) {
    delete static_cast<double*>(handle);
    return ACL_SUCCESS;
}

template <class T, class Value>
aclError Answer(T* place, Value value) {
    if (!place) return ACL_ERROR_INVALID_PARAM;
    *place = value;
    return ACL_SUCCESS;
}

inline Word Address(const volatile void* pointer) { return reinterpret_cast<Word>(pointer); }

// An argument of `aclrtlaunch_<entry>`. An address goes in braces, and a structure goes by its address.
template <class T>
auto LaunchArgument(const T& value) {
    if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
        return List<Word, 1>{Address(value)};
    } else if constexpr (std::is_class_v<T> && !*kElementName<T>) {
        return List<Word, 1>{Address(&value)};
    } else {
        return value;
    }
}

// Python would find a bad host pointer too late to say where.
inline void Touch(const void* host, size_t size) {
    if (IsDevice(host)) return;
    [[maybe_unused]] char first = *static_cast<const volatile char*>(host);
    [[maybe_unused]] char last = static_cast<const volatile char*>(host)[size - 1];
}

}  // namespace ascemu

#define ASCEMU_LAUNCHER(entry)                                                            \
    template <class... Values>                                                            \
    uint32_t aclrtlaunch_##entry(uint32_t blocks, aclrtStream, const Values&... values) { \
        ascemu::Call(ASCEMU_CALLER, "ascemu::launch_entry", {},                           \
                     {#entry, blocks, ascemu::Args{ascemu::LaunchArgument(values)...}});  \
        return ACL_SUCCESS;                                                               \
    }
#define ACLRT_LAUNCH_KERNEL(entry) aclrtlaunch_##entry

template <class... Values>
void aclAppLog(aclLogLevel level, const char*, const char*, uint32_t, const char* format, Values... values) {
    if (level == ACL_ERROR) fprintf(stderr, format, values...), fputc('\n', stderr);
}

inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return *ascemu::recent_error ? ascemu::recent_error : nullptr; }
inline aclError aclrtGetLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }
inline aclError aclrtPeekAtLastError(aclrtLastErrLevel) { return ACL_SUCCESS; }

inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDeviceForce(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline aclError aclrtGetDevice(int32_t* device) { return ascemu::Answer(device, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return ascemu::Answer(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return ascemu::Answer(mode, ACL_HOST); }
inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr what, int64_t* value, ascemu::Site site = ASCEMU_HERE) {
    bool of_vectors = what == ACL_DEV_ATTR_VECTOR_CORE_NUM;
    return ascemu::Answer(value, ascemu::Call<int64_t>(site, "ascemu::core_count", {}, {of_vectors}));
}
inline const char* aclrtGetSocName(ascemu::Site site = ASCEMU_HERE) {
    static char name[64];
    ascemu::Call(site, "ascemu::chip_name", {}, {ascemu::Address(name), sizeof name});
    return name;
}

inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return ascemu::NewHandle(context); }
inline aclError aclrtDestroyContext(aclrtContext context) { return ascemu::DropHandle(context); }
inline aclError aclrtGetCurrentContext(aclrtContext* context) { return ascemu::Answer(context, nullptr); }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }

inline aclError aclrtCreateStream(aclrtStream* stream) { return ascemu::NewHandle(stream); }
inline aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
    return ascemu::NewHandle(stream);
}
inline aclError aclrtDestroyStream(aclrtStream stream) { return ascemu::DropHandle(stream); }
inline aclError aclrtDestroyStreamForce(aclrtStream stream) { return ascemu::DropHandle(stream); }
inline aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream, int32_t) { return ACL_SUCCESS; }
inline aclError aclrtStreamWaitEvent(aclrtStream, aclrtEvent) { return ACL_SUCCESS; }

// An event's time is the emulated time of all launches so far.
inline aclError aclrtCreateEvent(aclrtEvent* event) { return ascemu::NewHandle(event); }
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return ascemu::NewHandle(event); }
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return ascemu::NewHandle(event); }
inline aclError aclrtResetEvent(aclrtEvent, aclrtStream) { return ACL_SUCCESS; }
inline aclError aclrtDestroyEvent(aclrtEvent event) { return ascemu::DropHandle(event); }
inline aclError aclrtSynchronizeEvent(aclrtEvent) { return ACL_SUCCESS; }
inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream, ascemu::Site site = ASCEMU_HERE) {
    return ascemu::Answer(static_cast<double*>(event), ascemu::Call<double>(site, "ascemu::milliseconds", {}, {}));
}
inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
    return ascemu::Answer(milliseconds, *static_cast<double*>(end) - *static_cast<double*>(start));
}

inline aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy, ascemu::Site site = ASCEMU_HERE) {
    if (!pointer || size == 0) return ACL_ERROR_INVALID_PARAM;
    *pointer = reinterpret_cast<void*>(ascemu::Call<ascemu::Word>(site, "ascemu::allocate", {}, {size}));
    return *pointer ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy policy,
                                   ascemu::Site site = ASCEMU_HERE) {
    return aclrtMalloc(pointer, size, policy, site);
}
inline aclError aclrtFree(void* pointer, ascemu::Site site = ASCEMU_HERE) {
    bool was_allocated = ascemu::Call<bool>(site, "ascemu::free", {}, {ascemu::Address(pointer)});
    return was_allocated ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM;
}
inline aclError aclrtMallocHost(void** pointer, size_t size) {
    if (!pointer || size == 0) return ACL_ERROR_INVALID_PARAM;
    *pointer = calloc(size, 1);
    return *pointer ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}
inline aclError aclrtFreeHost(void* pointer) {
    free(pointer);
    return ACL_SUCCESS;
}

// Each pointer says where it points, so the kind of copy is not read.
inline aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind,
                            ascemu::Site site = ASCEMU_HERE) {
    if (size > room || (size > 0 && (!to || !from))) return ACL_ERROR_INVALID_PARAM;
    if (size == 0) return ACL_SUCCESS;
    ascemu::Touch(to, size);
    ascemu::Touch(from, size);
    if (!ascemu::IsDevice(to) && !ascemu::IsDevice(from)) return memmove(to, from, size), ACL_SUCCESS;
    ascemu::Call(site, "ascemu::copy", {}, {ascemu::Address(to), ascemu::Address(from), size});
    return ACL_SUCCESS;
}
inline aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, aclrtMemcpyKind kind,
                                 aclrtStream, ascemu::Site site = ASCEMU_HERE) {
    return aclrtMemcpy(to, room, from, size, kind, site);
}
inline aclError aclrtMemset(void* to, size_t room, int32_t value, size_t size, ascemu::Site site = ASCEMU_HERE) {
    if (size > room || !to) return ACL_ERROR_INVALID_PARAM;
    if (!ascemu::IsDevice(to)) return memset(to, value, size), ACL_SUCCESS;
    ascemu::Call(site, "ascemu::fill", {}, {ascemu::Address(to), value, size});
    return ACL_SUCCESS;
}
inline aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t size, aclrtStream,
                                 ascemu::Site site = ASCEMU_HERE) {
    return aclrtMemset(to, room, value, size, site);
}

inline float aclFloat16ToFloat(aclFloat16 bits) {
    ascemu::Float16<5> value;
    value.bits = bits;
    return value;
}
inline aclFloat16 aclFloatToFloat16(float value) { return ascemu::Float16<5>(value).bits; }
