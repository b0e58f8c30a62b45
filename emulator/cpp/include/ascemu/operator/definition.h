// An operator's definition and the registration of its functions. Each setting is passed on to
// operators/definition.py, which gives it its meaning.
#pragma once

#include "ascemu/operator/contexts.h"

namespace ascemu {

// An argument that changes nothing here.
struct Ignored {
    Ignored() = default;
    Ignored(std::initializer_list<Ignored>) {}
    template <class T>
    Ignored(const T&) {}
};
#define ASCEMU_IGNORED(name) \
    auto& name(::ascemu::Ignored = {}, ::ascemu::Ignored = {}) { return *this; }

// The host functions of one operator.
struct Functions {
    using Parser = ge::graphStatus (*)(gert::TilingParseContext*);

    const char* name;
    Functions* next;
    ge::graphStatus (*infer_shape)(gert::InferShapeContext*);
    ge::graphStatus (*infer_type)(gert::InferDataTypeContext*);
    ge::graphStatus (*tile)(gert::TilingContext*);
    Parser parse;
    void* (*make_compile_info)();

    static Functions& Of(const char* name) {
        static Functions* first;
        for (Functions* each = first; each; each = each->next) {
            if (!strcmp(each->name, name)) return *each;
        }
        return *(first = new Functions{strdup(name), first});
    }

    Functions& InferShape(decltype(infer_shape) function) { return infer_shape = function, Has("InferShape"); }
    Functions& InferDataType(decltype(infer_type) function) { return infer_type = function, Has("InferDataType"); }
    Functions& Tiling(decltype(tile) function, size_t = 0) { return tile = function, Has("Tiling"); }
    template <class Info>
    Functions& TilingParse(Parser function) {
        parse = function;
        make_compile_info = []() -> void* { return new Info(); };
        return *this;
    }
    Functions& InputsDataDependency(std::initializer_list<int32_t> inputs, Ignored = {}) {
        for (int32_t input : inputs) Note("depends", {name, input});
        return *this;
    }
    Functions& TilingInputsDataDependency(std::initializer_list<int32_t> inputs, Ignored = {}) {
        return InputsDataDependency(inputs);
    }
    ASCEMU_IGNORED(InferShapeRange)
    ASCEMU_IGNORED(OutputShapeDependOnCompute)
    ASCEMU_IGNORED(HostInputs)

private:
    Functions& Has(const char* role) {
        Note("function", {name, role});
        return *this;
    }
};

// An input, an output or an attribute of the definition or the configuration that has the number `owner`.
struct Part {
    int owner;
    const char* section;
    std::string name;

    void Set(const char* setting, const Arg& value = true) const {
        Note("setting", {owner, section, name.c_str(), setting, value});
    }
};

}  // namespace ascemu

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    template <class T>
    ScalarVar(ScalarType, T number) : value(number) {}
    double value;
};

struct OpParamDef : ascemu::Part {
    using Types = std::vector<ge::DataType>;
    using Formats = std::vector<ge::Format>;

    OpParamDef& ParamType(Option kind) { return Set("kind", kind), *this; }
    OpParamDef& DataType(const Types& types) { return Set("types", types), *this; }
    OpParamDef& DataTypeList(const Types& types) { return Set("any_types", types), *this; }
    OpParamDef& Format(const Formats& formats) { return Set("formats", formats), *this; }
    OpParamDef& FormatList(const Formats& formats) { return Set("any_formats", formats), *this; }
    OpParamDef& ValueDepend(Option, DependScope = {}) { return Set("values_needed"), *this; }
    OpParamDef& Scalar() { return Set("passed_as", "aclScalar"), *this; }
    OpParamDef& ScalarList() { return Set("passed_as", "aclScalarList"), *this; }
    OpParamDef& OutputShapeDependOnCompute() { return Set("shape_is_computed"), *this; }
    OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
        if (what == FollowType::ALL || what == FollowType::DTYPE) Set("type_of", input);
        if (what == FollowType::ALL || what == FollowType::SHAPE) Set("shape_of", input);
        return *this;
    }
    OpParamDef& InitValue(uint64_t value) { return Set("initial", {value}), *this; }
    OpParamDef& InitValue(const ScalarVar& value) { return Set("initial", {value.value}), *this; }
    OpParamDef& InitValue(const std::vector<ScalarVar>& values) {
        std::vector<double> numbers;
        for (const ScalarVar& each : values) numbers.push_back(each.value);
        return Set("initial", numbers), *this;
    }
    ASCEMU_IGNORED(UnknownShapeFormat)
    ASCEMU_IGNORED(DataTypeForBinQuery)
    ASCEMU_IGNORED(FormatForBinQuery)
    ASCEMU_IGNORED(AutoContiguous)
    ASCEMU_IGNORED(IgnoreContiguous)
    ASCEMU_IGNORED(To)
    ASCEMU_IGNORED(Version)
    ASCEMU_IGNORED(Comment)
};

#define ASCEMU_ATTRIBUTE(Method, type, Value)                \
    OpAttrDef& Method() { return Set("type", type), *this; } \
    OpAttrDef& Method(const Value& value) { return Default(value), Method(); }

struct OpAttrDef : ascemu::Part {
    using Text = const char*;

    OpAttrDef& AttrType(Option kind) { return Set("kind", kind), *this; }
    ASCEMU_ATTRIBUTE(Bool, "bool", bool)
    ASCEMU_ATTRIBUTE(Int, "int", int64_t)
    ASCEMU_ATTRIBUTE(Float, "float", float)
    ASCEMU_ATTRIBUTE(String, "string", Text)
    ASCEMU_ATTRIBUTE(ListBool, "list_bool", std::vector<uint8_t>)
    ASCEMU_ATTRIBUTE(ListInt, "list_int", std::vector<int64_t>)
    ASCEMU_ATTRIBUTE(ListFloat, "list_float", std::vector<float>)
    ASCEMU_ATTRIBUTE(ListListInt, "list_list_int", std::vector<std::vector<int64_t>>)
    OpAttrDef& Comment(const char* text) { return Set("help", text), *this; }
    ASCEMU_IGNORED(Version)

private:
    void Default(const ascemu::Arg& value) { Set("default", value); }
    void Default(const std::vector<std::vector<int64_t>>& rows) {
        Set("default", ascemu::Args{});
        for (const auto& row : rows) Set("default_row", row);
    }
};

// The parts live as long as the program, since a definition may keep references to them.
class PartOwner {
public:
    PartOwner() = default;
    PartOwner(const PartOwner& other) { *this = other; }
    PartOwner& operator=(const PartOwner& other) { return ascemu::Note("copy", {number, other.number}), *this; }

    OpParamDef& Input(const char* name) { return Declare<OpParamDef>("inputs", name); }
    OpParamDef& Output(const char* name) { return Declare<OpParamDef>("outputs", name); }

    const int number = count_++;

protected:
    template <class Kind>
    Kind& Declare(const char* section, const char* name) {
        Kind& part = *new Kind{{number, section, name}};
        part.Set("name", name);
        return part;
    }

private:
    static inline int count_ = 0;
};

struct OpAICoreConfig : PartOwner {
    OpAICoreConfig(const char* = nullptr) {}

    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) {
        ascemu::Part{number, "extras", key}.Set("value", value);
        return *this;
    }
    ASCEMU_IGNORED(DynamicCompileStaticFlag)
    ASCEMU_IGNORED(DynamicFormatFlag)
    ASCEMU_IGNORED(DynamicRankSupportFlag)
    ASCEMU_IGNORED(DynamicShapeSupportFlag)
    ASCEMU_IGNORED(NeedCheckSupportFlag)
    ASCEMU_IGNORED(PrecisionReduceFlag)
};

struct OpAICoreDef {
    ascemu::Functions& functions;

    OpAICoreDef& SetTiling(decltype(functions.tile) function) { return functions.Tiling(function), *this; }
    OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = {}) {
        ascemu::Note("chip", {functions.name, chip, OpAICoreConfig(config).number});
        return *this;
    }
    ASCEMU_IGNORED(SetCheckSupport)
    ASCEMU_IGNORED(SetOpSelectFormat)
    ASCEMU_IGNORED(SetOpSupportInfo)
    ASCEMU_IGNORED(SetOpSpecInfo)
    ASCEMU_IGNORED(SetParamGeneralize)
    ASCEMU_IGNORED(LaunchWithZeroEleOutputTensors)
};

class OpDef : public PartOwner {
public:
    explicit OpDef(const char* name) : core_{ascemu::Functions::Of(name)} { ascemu::Note("operator", {name, number}); }

    OpAttrDef& Attr(const char* name) { return Declare<OpAttrDef>("attributes", name); }
    OpAICoreDef& AICore() { return core_; }
    OpDef& SetInferShape(decltype(ascemu::Functions::infer_shape) function) {
        return core_.functions.InferShape(function), *this;
    }
    OpDef& SetInferDataType(decltype(ascemu::Functions::infer_type) function) {
        return core_.functions.InferDataType(function), *this;
    }
    ASCEMU_IGNORED(SetInferShapeRange)
    ASCEMU_IGNORED(FormatMatchMode)
    ASCEMU_IGNORED(EnableFallBack)
    ASCEMU_IGNORED(Comment)

private:
    OpAICoreDef core_;
};

}  // namespace ops

#define OP_ADD(type, ...) static type ASCEMU_UNIQUE(#type)
#define IMPL_OP(type) static ::ascemu::Functions& ASCEMU_UNIQUE = ::ascemu::Functions::Of(#type)
#define IMPL_OP_INFERSHAPE IMPL_OP
#define IMPL_OP_OPTILING IMPL_OP
#define DEVICE_IMPL_OP_OPTILING IMPL_OP
