// The shapes, tensors and attributes that an operator's host functions are shown.
#pragma once

#include "ascemu/operator/graph.h"

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() = default;
    Shape(std::initializer_list<int64_t> sizes) {
        for (int64_t size : sizes) AppendDim(size);
    }

    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank < kMaxDimNum ? rank : kMaxDimNum; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? sizes_[axis] : kInvalidDimValue; }
    void SetDim(size_t axis, int64_t size) {
        if (axis >= kMaxDimNum) return;
        sizes_[axis] = size;
        if (axis >= rank_) rank_ = axis + 1;
    }
    Shape& AppendDim(int64_t size) {
        SetDim(rank_, size);
        return *this;
    }
    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    int64_t GetShapeSize() const {
        int64_t elements = 1;
        for (size_t axis = 0; axis < rank_; ++axis) elements *= sizes_[axis];
        return elements;
    }
    int64_t& operator[](size_t axis) { return sizes_[axis]; }
    const int64_t& operator[](size_t axis) const { return sizes_[axis]; }
    bool operator==(const Shape& other) const {
        return rank_ == other.rank_ && !memcmp(sizes_, other.sizes_, rank_ * sizeof(int64_t));
    }

private:
    size_t rank_ = 0;
    int64_t sizes_[kMaxDimNum] = {};
};

// An array is stored as it is given, so the two shapes start equal.
class StorageShape {
public:
    StorageShape() = default;
    StorageShape(const Shape& origin, const Shape& storage) : origin_(origin), storage_(storage) {}

    const Shape& GetShape() const { return origin_; }
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableShape() { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape&) const = default;

private:
    Shape origin_, storage_;
};

struct StorageFormat {
    ge::Format format;
    ge::Format GetOriginFormat() const { return format; }
    ge::Format GetStorageFormat() const { return format; }
};

struct CompileTimeTensorDesc : StorageFormat {
    ge::DataType type;
    ge::DataType GetDataType() const { return type; }
    const StorageFormat& GetFormat() const { return *this; }
};

// Only an input that is declared as a data dependency has values on the host.
struct Tensor : CompileTimeTensorDesc {
    StorageShape shape;
    const void* values;

    const StorageShape& GetShape() const { return shape; }
    const Shape& GetOriginShape() const { return shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape.GetStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), type); }
    const void* GetAddr() const { return values; }
    template <class T>
    const T* GetData() const {
        return static_cast<const T*>(values);
    }
};

// A list attribute. Its elements follow it in memory, as operators/requests.py lays them out.
class ContinuousVector {
public:
    size_t GetSize() const { return size_; }
    size_t GetCapacity() const { return size_; }
    const void* GetData() const { return this + 1; }

private:
    size_t size_;
};

template <class T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

// A list of lists. Its elements are their offsets from it.
struct ContinuousVectorVector : TypedContinuousVector<size_t> {
    const ContinuousVector* Get(size_t index) const {
        return reinterpret_cast<const ContinuousVector*>(reinterpret_cast<const char*>(this) + GetData()[index]);
    }
};

struct RuntimeAttrs {
    std::vector<const void*> values;

    size_t GetAttrNum() const { return values.size(); }
    template <class T>
    const T* GetAttrPointer(size_t index) const {
        return index < values.size() ? static_cast<const T*>(values[index]) : nullptr;
    }
    auto GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    auto GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    auto GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    auto GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }
};

}  // namespace gert
