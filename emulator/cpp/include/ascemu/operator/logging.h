// The host's logging and checking macros. Errors become the reason of a refusal, and lower levels are dropped.
#pragma once

#include <stdio.h>

#include <string>

#include "ascemu/operator/notes.h"

namespace ascemu {

inline const char* ForPrintf(const std::string& text) { return text.c_str(); }
template <class T, class = std::enable_if_t<!std::is_class_v<T>>>
T ForPrintf(T value) {
    return value;
}

template <class... Values>
void LogError(const Site& site, const std::string& format, const Values&... values) {
    char text[1024];
    snprintf(text, sizeof text, format.c_str(), ForPrintf(values)...);
    Note("error", {site.file, site.line, +text});
}

// `detail` is what the value should be, or why it may not be what it is.
inline void LogInvalid(const Site& site, const char* what, const char* joint, const std::string& name,
                       const std::string& value, const std::string& detail) {
    LogError(site, "the %s of %s is %s%s%s", what, name, value, joint, detail);
}

}  // namespace ascemu

#define OP_LOGD(...) static_cast<void>(0)
#define OP_LOGI OP_LOGD
#define OP_LOGW OP_LOGD
#define OP_EVENT OP_LOGD
#define OPS_LOG_D OP_LOGD
#define OPS_LOG_I OP_LOGD
#define OPS_LOG_W OP_LOGD

#define OP_LOGE(source, ...) ::ascemu::LogError(ASCEMU_HERE, __VA_ARGS__)
#define OPS_LOG_E OP_LOGE
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define OPS_REPORT_VECTOR_INNER_ERR OP_LOGE
#define OPS_REPORT_CUBE_INNER_ERR OP_LOGE
#define VECTOR_INNER_ERR_REPORT_TILIING OP_LOGE

#define OP_CHECK_IF(condition, log, action) \
    do {                                    \
        if (condition) {                    \
            log;                            \
            action;                         \
        }                                   \
    } while (0)
#define OP_TILING_CHECK OP_CHECK_IF
#define OPS_ERR_IF OP_CHECK_IF
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)
#define OPS_CHECK_NULL_WITH_CONTEXT OP_CHECK_NULL_WITH_CONTEXT

#define ASCEMU_EXPECTED(what, ...) ::ascemu::LogInvalid(ASCEMU_HERE, what, ", but must be ", __VA_ARGS__)
#define ASCEMU_BECAUSE(what, ...) ::ascemu::LogInvalid(ASCEMU_HERE, what, ": ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(source, ...) ASCEMU_EXPECTED("type", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(source, ...) ASCEMU_EXPECTED("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(source, ...) ASCEMU_EXPECTED("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE(source, ...) ASCEMU_EXPECTED("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(source, ...) ASCEMU_EXPECTED("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(source, ...) ASCEMU_EXPECTED("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(source, ...) ASCEMU_EXPECTED("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(source, name, count, expected) \
    ASCEMU_EXPECTED("length", name, std::to_string(count), expected)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(source, ...) ASCEMU_BECAUSE("type", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(source, ...) ASCEMU_BECAUSE("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(source, ...) ASCEMU_BECAUSE("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(source, ...) ASCEMU_BECAUSE("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(source, ...) ASCEMU_BECAUSE("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(source, ...) ASCEMU_BECAUSE("length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(source, ...) ASCEMU_BECAUSE("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON OP_LOGE_FOR_INVALID_VALUE_WITH_REASON
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE OP_LOGE_FOR_INVALID_DTYPE
