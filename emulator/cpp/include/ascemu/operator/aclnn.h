// The objects of two-phase calls. Each pointer is the number of an object that operators/aclnn.py keeps.
#pragma once

#include "ascemu/acl.h"

struct aclTensor;
struct aclTensorList;
struct aclScalar;
struct aclScalarList;
struct aclIntArray;
struct aclFloatArray;
struct aclBoolArray;
struct aclOpExecutor;

using aclnnStatus = int32_t;
constexpr aclnnStatus OK = 0, ACLNN_SUCCESS = 0, ACLNN_ERR_PARAM_NULLPTR = 161001, ACLNN_ERR_PARAM_INVALID = 161002;

namespace ascemu {

template <class T>
Arg Elements(const T* first, uint64_t count) {
    return Arg(&kListOf<T>, first, first ? count : 0, {});
}

template <class Object>
Object* Create(const Site& site, const char* kind, Args arguments) {
    return reinterpret_cast<Object*>(Call<Word>(site, kind, {}, arguments));
}

// The first phase. `call` names the operator for Python, and a null handle in `arguments` is a missing tensor.
inline aclnnStatus Prepare(const Site& site, const char* call, Args arguments, Args outputs, uint64_t* workspace_size,
                           aclOpExecutor** executor) {
    if (!workspace_size || !executor) return ACLNN_ERR_PARAM_NULLPTR;
    return Call<aclnnStatus>(
        site, "ascemu::prepare", {},
        {call, arguments, outputs, Address(workspace_size), Address(executor), Address(recent_error)});
}

inline aclnnStatus Execute(const Site& site, void* workspace, uint64_t size, aclOpExecutor* executor) {
    return Call<aclnnStatus>(site, "ascemu::execute", {},
                             {Address(executor), Address(workspace), size, Address(recent_error)});
}

}  // namespace ascemu

#define ASCEMU_SECOND_PHASE(name)                                                                 \
    inline aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream, \
                            ascemu::Site site = ASCEMU_HERE) {                                    \
        return ascemu::Execute(site, workspace, size, executor);                                  \
    }

// The view says where each element is, so the format and the storage's shape are not read.
inline aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType type, const int64_t* strides,
                                  int64_t offset, aclFormat, const int64_t*, uint64_t, void* data,
                                  ascemu::Site site = ASCEMU_HERE) {
    if (!sizes && rank > 0) return nullptr;
    return ascemu::Create<aclTensor>(
        site, "ascemu::tensor",
        {ascemu::Elements(sizes, rank), type, ascemu::Elements(strides, rank), offset, ascemu::Address(data)});
}
inline aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t count,
                                          ascemu::Site site = ASCEMU_HERE) {
    if (!tensors && count > 0) return nullptr;
    return ascemu::Create<aclTensorList>(site, "ascemu::objects", {ascemu::Elements(tensors, count)});
}
inline aclScalar* aclCreateScalar(const void* value, aclDataType type, ascemu::Site site = ASCEMU_HERE) {
    if (!value) return nullptr;
    ascemu::Touch(value, 1);
    return ascemu::Create<aclScalar>(site, "ascemu::scalar", {ascemu::Address(value), type});
}
inline aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t count,
                                          ascemu::Site site = ASCEMU_HERE) {
    return ascemu::Create<aclScalarList>(site, "ascemu::objects", {ascemu::Elements(scalars, count)});
}

#define ASCEMU_ARRAY(Name, Element)                                                                             \
    inline acl##Name* aclCreate##Name(const Element* values, uint64_t count, ascemu::Site site = ASCEMU_HERE) { \
        return ascemu::Create<acl##Name>(site, "ascemu::numbers", {ascemu::Elements(values, count)});           \
    }
ASCEMU_ARRAY(IntArray, int64_t)
ASCEMU_ARRAY(FloatArray, float)
ASCEMU_ARRAY(BoolArray, bool)

#define ASCEMU_DESTROYER(name, Object)                                               \
    inline aclnnStatus name(const Object* object, ascemu::Site site = ASCEMU_HERE) { \
        ascemu::Call(site, "ascemu::destroy", {}, {ascemu::Address(object)});        \
        return ACLNN_SUCCESS;                                                        \
    }
ASCEMU_DESTROYER(aclDestroyTensor, aclTensor)
ASCEMU_DESTROYER(aclDestroyTensorList, aclTensorList)
ASCEMU_DESTROYER(aclDestroyScalar, aclScalar)
ASCEMU_DESTROYER(aclDestroyScalarList, aclScalarList)
ASCEMU_DESTROYER(aclDestroyIntArray, aclIntArray)
ASCEMU_DESTROYER(aclDestroyFloatArray, aclFloatArray)
ASCEMU_DESTROYER(aclDestroyBoolArray, aclBoolArray)
ASCEMU_DESTROYER(aclDestroyAclOpExecutor, aclOpExecutor)

inline aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor, ascemu::Site site = ASCEMU_HERE) {
    if (!executor) return ACLNN_ERR_PARAM_NULLPTR;
    ascemu::Call(site, "ascemu::make_repeatable", {}, {ascemu::Address(executor)});
    return ACLNN_SUCCESS;
}
inline aclnnStatus aclnnInit(const char*) { return ACLNN_SUCCESS; }
inline aclnnStatus aclnnFinalize() { return ACLNN_SUCCESS; }
