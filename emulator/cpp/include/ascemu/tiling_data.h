// The macros that define a tiling structure on the host, and read it in a kernel.
#pragma once

#include "ascemu/generated/values.h"

#define BEGIN_TILING_DATA_DEF(name) struct name : ::ascemu::TilingData<name> {
#define TILING_DATA_FIELD_DEF(type, name) \
    type name = {};                       \
    ASCEMU_ACCESSORS(type, name)
#define TILING_DATA_FIELD_DEF_ARR(type, count, name)                                       \
    type name[count] = {};                                                                 \
    void set_##name(const type* values_) { __builtin_memcpy(name, values_, sizeof name); } \
    type* get_##name() { return name; }
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) type name;
#define END_TILING_DATA_DEF \
    }                       \
    ;
#define REGISTER_TILING_DATA_CLASS(operator_name, type)

#define REGISTER_TILING_DEFAULT(type) using AscemuTilingData = type
#define REGISTER_TILING_FOR_TILINGKEY(condition, type)
#define GET_TILING_DATA_WITH_STRUCT(type, name, address) \
    type name;                                           \
    ::ascemu::Load(&name, (const void*)(address), sizeof(type), ASCEMU_HERE)
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(AscemuTilingData, name, address)
#define GET_TILING_DATA_MEMBER(type, member, name, address) \
    GET_TILING_DATA_WITH_STRUCT(decltype(type::member), name, (const char*)(address) + offsetof(type, member))
#define GET_TILING_DATA_PTR_WITH_STRUCT(type, name, address) const type* name = (const type*)(address)
#define COPY_TILING_WITH_STRUCT(type, source, name)          \
    GET_TILING_DATA_WITH_STRUCT(type, name##_copy, &source); \
    const type* name = &name##_copy
#define COPY_TILING_WITH_ARRAY(type, count, source, name)                  \
    type name##_copy[count];                                               \
    ::ascemu::Load(name##_copy, &source, sizeof name##_copy, ASCEMU_HERE); \
    const type(*name)[count] = &name##_copy
#define REGISTER_NONE_TILING
#define __tiling_data_ptr__
#define TILING_KEY_IS(key) (::ascemu::tiling_key == (key))
