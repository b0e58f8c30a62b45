// The graph engine's statuses, formats and facts about types. ascemu/host.h has ge::DataType and ge::Shape.
#pragma once

#include "ascemu/host.h"

namespace ge {

using graphStatus = uint32_t;
using Status = uint32_t;
using char_t = char;
using float32_t = float;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr Status SUCCESS = GRAPH_SUCCESS, FAILED = GRAPH_FAILED;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
constexpr int kDataTypeSizeBitOffset = 1000;

enum Format {
    FORMAT_NCHW = 0,
    FORMAT_NHWC = 1,
    FORMAT_ND = 2,
    FORMAT_NC1HWC0 = 3,
    FORMAT_FRACTAL_Z = 4,
    FORMAT_NC1HWC0_C04 = 12,
    FORMAT_FRACTAL_Z_C04 = 13,
    FORMAT_CHWN = 14,
    FORMAT_HWCN = 16,
    FORMAT_C1HWNCoC0 = 25,
    FORMAT_NDHWC = 27,
    FORMAT_FRACTAL_NZ = 29,
    FORMAT_NCDHW = 30,
    FORMAT_DHWCN = 31,
    FORMAT_NDC1HWC0 = 32,
    FORMAT_FRACTAL_Z_3D = 33,
    FORMAT_RESERVED = 40,
    FORMAT_NCL = 47,
};

constexpr int32_t GetPrimaryFormat(int32_t format) { return format & 0xFF; }

inline const char* GetFormatName(Format format) {
    const char* plain[] = {"NCHW", "NHWC", "ND"};
    return format <= FORMAT_ND ? plain[format] : "another format";
}

struct TypeFacts {
    DataType type;
    const char* name;
    int size;
};

inline TypeFacts FactsOf(DataType type) {
#define ASCEMU_TYPE(name, size) \
    {                           \
        name, #name, size       \
    }
    static const TypeFacts known[] = {
        ASCEMU_TYPE(DT_FLOAT, 4),
        ASCEMU_TYPE(DT_FLOAT16, 2),
        ASCEMU_TYPE(DT_BF16, 2),
        ASCEMU_TYPE(DT_DOUBLE, 8),
        ASCEMU_TYPE(DT_INT8, 1),
        ASCEMU_TYPE(DT_INT16, 2),
        ASCEMU_TYPE(DT_INT32, 4),
        ASCEMU_TYPE(DT_INT64, 8),
        ASCEMU_TYPE(DT_UINT8, 1),
        ASCEMU_TYPE(DT_UINT16, 2),
        ASCEMU_TYPE(DT_UINT32, 4),
        ASCEMU_TYPE(DT_UINT64, 8),
        ASCEMU_TYPE(DT_COMPLEX32, 4),
        ASCEMU_TYPE(DT_COMPLEX64, 8),
        ASCEMU_TYPE(DT_COMPLEX128, 16),
        ASCEMU_TYPE(DT_BOOL, 1),
        ASCEMU_TYPE(DT_INT4, kDataTypeSizeBitOffset + 4),
    };
#undef ASCEMU_TYPE
    for (const TypeFacts& facts : known) {
        if (facts.type == type) return facts;
    }
    return {type, "DT_UNDEFINED", -1};
}

inline int GetSizeByDataType(DataType type) { return FactsOf(type).size; }
inline int64_t GetSizeInBytes(int64_t count, DataType type) {
    int size = GetSizeByDataType(type);
    if (size < 0 || count < 0) return -1;
    return size > kDataTypeSizeBitOffset ? (count * (size - kDataTypeSizeBitOffset) + 7) / 8 : count * size;
}

class AscendString {
public:
    AscendString(const char* text = "") : text_(text) {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }

private:
    std::string text_;
};

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& length) {
        if (GetSizeByDataType(type) < 0) return false;
        length = GetSizeByDataType(type);
        return true;
    }
    static std::string DataTypeToSerialString(DataType type) { return FactsOf(type).name; }
    static AscendString DataTypeToAscendString(DataType type) { return FactsOf(type).name; }
    static std::string FormatToSerialString(Format format) { return GetFormatName(format); }
};

class Operator;

}  // namespace ge

using NpuArch = platform_ascendc::NpuArch;

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM };

// The chip of the current device, as the older interface gives it.
class PlatFormInfos {
public:
    uint32_t GetCoreNum() const { return platform_ascendc::PlatformAscendC().GetCoreNum(); }
    uint32_t GetCoreNumByType(const std::string& type) const {
        return type == "VectorCore" ? GetCoreNum() : platform_ascendc::PlatformAscendC().GetCoreNumAic();
    }
    // The vendor's tables of further figures are not modelled, so no key is found.
    bool GetPlatformRes(const std::string&, const std::string&, std::string&) const { return false; }
    bool GetPlatformRes(const std::string&, std::map<std::string, std::string>&) const { return false; }
    void GetLocalMemSize(LocalMemType memory, uint64_t& size) const {
        platform_ascendc::PlatformAscendC().GetCoreMemSize(static_cast<platform_ascendc::CoreMemType>(memory), size);
    }
};

struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
    struct {
        uint32_t ai_core_cnt, vector_core_cnt;
    } soc_info;
};
struct OptionalInfo {};

struct PlatformInfoManager {
    static PlatformInfoManager& Instance() {
        static PlatformInfoManager instance;
        return instance;
    }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo&) const {
        using platform_ascendc::SocVersion;
        platform_ascendc::PlatformAscendC platform;
        SocVersion family = platform.GetSocVersion();
        info.str_info.short_soc_version = family == SocVersion::ASCEND950    ? "Ascend950"
                                          : family == SocVersion::ASCEND310P ? "Ascend310P"
                                                                             : "Ascend910B";
        info.soc_info = {platform.GetCoreNumAic(), platform.GetCoreNumAiv()};
        return ge::GRAPH_SUCCESS;
    }
};

}  // namespace fe
