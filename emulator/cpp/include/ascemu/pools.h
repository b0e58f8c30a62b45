// Buffer pools that a kernel defines itself. Such a pool is a TBufPool whose buffers the kernel's own code places.
#pragma once

#include "ascemu/call.h"

namespace ascemu {

// What a pool has been told of one queue's buffers so far.
struct BufferHandle {
    uint32_t count;
    uint32_t addresses[64];
};

// A queue or a TBuf.
struct Buffered : Object {
    void InitStartBufHandle(BufferHandle* handle, uint8_t count, uint32_t) { handle->count = count; }
    template <class Pool>
    void InitBufHandle(Pool* pool, uint32_t index, BufferHandle* handle, uint32_t address, uint32_t length,
                       Site site = ASCEMU_HERE) {
        handle->addresses[index % 64] = address;
        if (index + 1 < handle->count) return;
        Arg addresses(&kListOf<uint32_t>, handle->addresses, index % 64 + 1, {});
        Call(site, "ascemu::place_buffers", {}, {*pool, *this, addresses, length});
    }
};

}  // namespace ascemu

#define EXTERN_IMPL_BUFPOOL(Pool, position, most_buffers)                                                           \
    AscendC::TBufPool<position, most_buffers> pool_;                                                                \
    ascemu::BufferHandle handle_;                                                                                   \
    int64_t next_address_ = -1;                                                                                     \
    uint8_t buffers_ = 0;                                                                                           \
                                                                                                                    \
public:                                                                                                             \
    const ascemu::Word number_ = pool_.number_;                                                                     \
    void Init() {}                                                                                                  \
    void Reset() { pool_.Reset(), next_address_ = -1, buffers_ = 0; }                                               \
    ascemu::BufferHandle* GetBufHandle(uint8_t) { return &handle_; }                                                \
    void SetCurAddr(uint32_t address) { next_address_ = address; }                                                  \
    uint32_t GetCurAddr(ascemu::Site site = ASCEMU_HERE) {                                                          \
        return next_address_ < 0 ? ascemu::Call<uint32_t>(site, "ascemu::pool_start", {}, {pool_}) : next_address_; \
    }                                                                                                               \
    void SetCurBufSize(uint8_t buffers) { buffers_ = buffers; }                                                     \
    uint8_t GetCurBufSize() { return buffers_; }                                                                    \
    template <class... Arguments>                                                                                   \
    bool InitBufPool(Arguments&&... arguments) {                                                                    \
        return pool_.InitBufPool(arguments...);                                                                     \
    }
