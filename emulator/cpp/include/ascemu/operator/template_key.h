// The macros that declare a kernel's template parameters, and turn their values into a tiling key.
// operators/template_keys.py does the encoding. A kernel needs only the constants.
#pragma once

#include "ascemu/operator/notes.h"

enum {
    C_DT_FLOAT = 0,
    C_DT_FLOAT16 = 1,
    C_DT_INT8 = 2,
    C_DT_INT32 = 3,
    C_DT_UINT8 = 4,
    C_DT_INT16 = 6,
    C_DT_UINT16 = 7,
    C_DT_UINT32 = 8,
    C_DT_INT64 = 9,
    C_DT_UINT64 = 10,
    C_DT_DOUBLE = 11,
    C_DT_BOOL = 12,
    C_DT_COMPLEX64 = 16,
    C_DT_COMPLEX128 = 17,
    C_DT_BF16 = 27,
    C_DT_INT4 = 29,
    C_DT_COMPLEX32 = 33,
};
enum { C_FORMAT_NCHW = 0, C_FORMAT_NHWC = 1, C_FORMAT_ND = 2, C_FORMAT_NC1HWC0 = 3, C_FORMAT_FRACTAL_NZ = 29 };
enum { ASCENDC_TPL_UI_RANGE, ASCENDC_TPL_UI_LIST, ASCENDC_TPL_UI_MIX };
enum { ASCENDC_TPL_1_BW = 1, ASCENDC_TPL_2_BW = 2, ASCENDC_TPL_4_BW = 4, ASCENDC_TPL_8_BW = 8 };
enum {
    ASCENDC_TPL_AIV_ONLY = 0,
    ASCENDC_TPL_AIC_ONLY = 1,
    ASCENDC_TPL_MIX_AIV_1_0 = 4,
    ASCENDC_TPL_MIX_AIC_1_0 = 5,
    ASCENDC_TPL_MIX_AIC_1_1 = 6,
    ASCENDC_TPL_MIX_AIC_1_2 = 7,
    ASCENDC_TPL_AICORE = 8,
};

#ifndef ASCEMU_OPERATOR_HOST

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)

#else

namespace ascemu {

struct AnyNumber {
    template <class T>
    AnyNumber(T value) : value(static_cast<uint64_t>(value)) {}
    uint64_t value;
};

// Each part of a declaration is noted as it is made, and the note that follows says what they were parts of.
struct KeyPart {
    KeyPart(const char* kind, const char* name, int bits, std::initializer_list<AnyNumber> values) {
        Note("key_part", {kind, name, bits, Arg(&kListOf<uint64_t>, values.begin(), values.size(), {})});
    }
};

inline const char* EndKeyParts(const char* kind, const char* name, std::initializer_list<KeyPart>) {
    Note(kind, {name});
    return name;
}

inline uint64_t TemplateKey(const Site& site, const char* name, std::initializer_list<AnyNumber> values) {
    Arg list(&kListOf<uint64_t>, values.begin(), values.size(), {});
    return Call<uint64_t>(site, "ascemu::template_key", {}, {name, list});
}

}  // namespace ascemu

#define ASCENDC_TPL_ARGS_DECL(name, ...) \
    static const char* ascemu_template = ::ascemu::EndKeyParts("key_declared", #name, {__VA_ARGS__})
#define ASCENDC_TPL_ARGS_SEL(...) ::ascemu::EndKeyParts("key_selected", ascemu_template, {__VA_ARGS__})
#define ASCENDC_TPL_SEL(...) static const char* ascemu_selections[] = {__VA_ARGS__}

#define ASCEMU_KEY_PART(kind, name, bits, ...) ::ascemu::KeyPart(kind, name, bits, {__VA_ARGS__})
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) ASCEMU_KEY_PART("uint", #name, bits, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_DECL(name, ...) ASCEMU_KEY_PART("number", #name, 1, __VA_ARGS__)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) ASCEMU_KEY_PART("number", #name, 8, __VA_ARGS__)
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) ASCEMU_KEY_PART("type", #name, 8, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) ASCEMU_KEY_PART("kernel_type", #name, 8, __VA_ARGS__)
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_UINT_SEL(name, ...) ASCEMU_KEY_PART("uint", #name, 0, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_SEL ASCENDC_TPL_BOOL_DECL
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_DATATYPE_DECL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_FORMAT_DECL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL ASCENDC_TPL_KERNEL_TYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_SEL(...) ASCEMU_KEY_PART("kernel_type", "", 0, __VA_ARGS__)
#define ASCENDC_TPL_TILING_STRUCT_SEL(name, ...) ASCEMU_KEY_PART("structure", #name, 0)
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) ASCEMU_KEY_PART("hint", "", 0)
// These let the vendor's build leave out combinations. They are too large to be the value of any type or format.
#define ASCENDC_TPL_INPUT(index) (1000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (2000 + (index))

#define GET_TPL_TILING_KEY(...) ::ascemu::TemplateKey(ASCEMU_HERE, ascemu_template, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))

#endif
