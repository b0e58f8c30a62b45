// Tensors. Views and casts are arithmetic on a few words, so they stay in C++; the other methods are generated.
#pragma once

#include "ascemu/generated/methods.h"
#include "ascemu/pools.h"

namespace AscendC {

template <class T>
using PrimT = T;

}  // namespace AscendC

namespace ascemu {

template <class T>
struct Local : LocalData {
    using PrimType = T;
    static constexpr Kind kKind = Kind::kLocal;
    ASCEMU_UNTRACED Local() : LocalData{kUnsetHandle, 0} {}
};

template <class T>
struct Global : GlobalData {
    using PrimType = T;
    static constexpr Kind kKind = Kind::kGlobal;
    ASCEMU_UNTRACED Global() : GlobalData{0, 0, 0, -1} {}
};

// What `a + b` on tensors gives. Assigning it to a tensor makes the call, over the whole destination.
struct TensorOperation {
    const char* name;
    Arg left, right;
    Site site;
};

// What `a < b` gives. Assigning it to a mask compares the whole of `a`.
struct TensorComparison {
    AscendC::CMPMODE mode;
    Arg left, right;
    uint32_t count;
    Site site;
};

}  // namespace ascemu

#define ASCEMU_TENSOR_OPERATOR(symbol, name)                                  \
    ascemu::TensorOperation operator symbol(const LocalTensor& other) const { \
        return {name, *this, other, ASCEMU_CALLER};                           \
    }
#define ASCEMU_TENSOR_COMPARISON(symbol, mode)                                                  \
    ascemu::TensorComparison operator symbol(const LocalTensor& other) const {                  \
        ascemu::Site site = ASCEMU_CALLER;                                                      \
        return {CMPMODE::mode, *this, other, static_cast<uint32_t>(this->GetSize(site)), site}; \
    }

namespace AscendC {

// A buffer as kernels that lay memory out by hand describe it. The address and the length are in bytes.
struct TBuffAddr {
    uint32_t dataLen = 0, bufferAddr = 0;
    void* bufferHandle = nullptr;
    uint8_t logicPos = 0;
};

template <class T>
class LocalTensor : public ascemu::methods::LocalTensorMethods<ascemu::Local<T>, T> {
public:
    ASCEMU_UNTRACED LocalTensor() {}
    LocalTensor(TPosition position, uint32_t address, uint32_t size, ascemu::Site site = ASCEMU_HERE) {
        ascemu::Send(site, "LocalTensor", {ascemu::TypeArg<T>()}, {position, address, size}, *this);
    }

    using ascemu::methods::LocalTensorMethods<ascemu::Local<T>, T>::SetAddr;
    void SetAddr(const TBuffAddr& buffer, ascemu::Site site = ASCEMU_HERE) {
        *this = {TPosition(buffer.logicPos), buffer.bufferAddr, buffer.dataLen * 8 / ascemu::kBitsOf<T>, site};
    }

    ASCEMU_UNTRACED LocalTensor operator[](uint32_t elements) const {
        LocalTensor view = *this;
        view.offset += ascemu::Word{static_cast<int32_t>(elements)} * ascemu::kBitsOf<T> / 8;
        return view;
    }
    template <class U>
    ASCEMU_UNTRACED LocalTensor<U> ReinterpretCast() const {
        LocalTensor<U> view;
        static_cast<ascemu::LocalData&>(view) = *this;
        return view;
    }
    // The low 32 bits are the address. The high ones say which buffer bounds a pointer that is made of it.
    uint64_t GetPhyAddr(uint32_t elements = 0, ascemu::Site site = ASCEMU_HERE) const {
        return reinterpret_cast<uint64_t>(ascemu::Call<T*>(site, "ascemu::pointer_to", {}, {(*this)[elements]}));
    }
    T& operator()(uint32_t index, ascemu::Site site = ASCEMU_HERE) const {
        return *reinterpret_cast<T*>(GetPhyAddr(index, site));
    }

    ASCEMU_TENSOR_OPERATOR(+, "Add")
    ASCEMU_TENSOR_OPERATOR(-, "Sub")
    ASCEMU_TENSOR_OPERATOR(*, "Mul")
    ASCEMU_TENSOR_OPERATOR(/, "Div")
    ASCEMU_TENSOR_OPERATOR(&, "And")
    ASCEMU_TENSOR_OPERATOR(|, "Or")
    ASCEMU_TENSOR_COMPARISON(<, LT)
    ASCEMU_TENSOR_COMPARISON(<=, LE)
    ASCEMU_TENSOR_COMPARISON(>, GT)
    ASCEMU_TENSOR_COMPARISON(>=, GE)
    ASCEMU_TENSOR_COMPARISON(==, EQ)
    ASCEMU_TENSOR_COMPARISON(!=, NE)
    const LocalTensor& operator=(const ascemu::TensorComparison& comparison) const {
        auto& [mode, left, right, count, site] = comparison;
        ascemu::Call(site, "Compare", {}, {*this, left, right, mode, count});
        return *this;
    }
    const LocalTensor& operator=(const ascemu::TensorOperation& operation) const {
        auto& [name, left, right, site] = operation;
        ascemu::Call(site, name, {}, {*this, left, right, this->GetSize(site)});
        return *this;
    }
};

template <class T>
class GlobalTensor : public ascemu::methods::GlobalTensorMethods<ascemu::Global<T>, T> {
public:
    ASCEMU_UNTRACED void SetGlobalBuffer(const volatile void* buffer, uint64_t elements = 0) {
        ascemu::Word bytes = (elements * ascemu::kBitsOf<T> + 7) / 8;
        static_cast<ascemu::GlobalData&>(*this) = {reinterpret_cast<ascemu::Word>(buffer), 0, bytes, 0};
    }
    ASCEMU_UNTRACED GlobalTensor operator[](uint64_t elements) const {
        GlobalTensor view = *this;
        view.offset += static_cast<ascemu::Word>(elements) * ascemu::kBitsOf<T> / 8;
        return view;
    }
    template <class U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> view;
        static_cast<ascemu::GlobalData&>(view) = *this;
        return view;
    }
    T* GetPhyAddr(uint64_t elements = 0) const { return reinterpret_cast<T*>(this->buffer + (*this)[elements].offset); }
    T& operator()(uint64_t index) const { return *GetPhyAddr(index); }
};

template <class T>
struct MrgSortSrcList {
    using Described = void;
    LocalTensor<T> src1, src2, src3, src4;

    MrgSortSrcList(LocalTensor<T> src1 = {}, LocalTensor<T> src2 = {}, LocalTensor<T> src3 = {},
                   LocalTensor<T> src4 = {})
        : src1(src1), src2(src2), src3(src3), src4(src4) {}
    void Describe(ascemu::Walker& walker) const { ascemu::Fields(walker, "MrgSortSrcList", {src1, src2, src3, src4}); }
};

// A list of tensors is a table in GM, which kernels also read by hand. Its 64-bit words are: the offset in bytes of
// the pointers; for each tensor, its rank in the low half of a word and then its shape; and the pointers.
template <class T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* room) { shape_ = room; }
    uint64_t GetDim() const { return rank_; }
    uint64_t GetIndex() const { return index_; }
    uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
    T* GetDataPtr() const { return data_; }
    GlobalTensor<T> GetDataObj() const {
        uint64_t elements = 1;
        for (uint64_t axis = 0; axis < rank_; ++axis) elements *= shape_[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, elements);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t *shape_ = nullptr, rank_ = 0, index_ = 0;
    T* data_ = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() = default;
    ListTensorDesc(void* table, uint32_t = 0, uint32_t = 0) { Init(table); }
    void Init(void* table, uint32_t = 0, uint32_t = 0) { table_ = static_cast<uint64_t*>(table); }

    uint32_t GetSize() const {
        uint32_t count = 0;
        for (uint64_t *entry = table_ + 1, *end = Pointers(); entry < end; entry = Next(entry)) ++count;
        return count;
    }
    template <class T>
    T* GetDataPtr(uint32_t index) const {
        return reinterpret_cast<T*>(Pointers()[index]);
    }
    template <class T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index) const {
        uint64_t* entry = table_ + 1;
        for (uint32_t i = 0; i < index; ++i) entry = Next(entry);
        desc.rank_ = static_cast<uint32_t>(*entry);
        for (uint64_t axis = 0; axis < desc.rank_; ++axis) desc.shape_[axis] = entry[1 + axis];
        desc.index_ = index;
        desc.data_ = GetDataPtr<T>(index);
    }

private:
    uint64_t* Pointers() const { return table_ + *table_ / sizeof(uint64_t); }
    // A scalar's entry has one word of padding in place of a shape.
    static uint64_t* Next(uint64_t* entry) {
        uint32_t rank = *entry;
        return entry + 1 + (rank ? rank : 1);
    }
    uint64_t* table_ = nullptr;
};

}  // namespace AscendC
