// How a call reaches the emulator. Every argument is erased to an Arg, and the typed Python function of the same
// name picks the overload and gives the call its meaning.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <initializer_list>
#include <type_traits>

// The user's code is instrumented, to catch raw pointers and endless loops. Ours has no need of that.
#ifdef __clang__
#define ASCEMU_UNTRACED __attribute__((no_sanitize("thread", "coverage")))
#else
#define ASCEMU_UNTRACED __attribute__((no_sanitize_thread, no_sanitize_coverage))
#endif

// As a default argument, this is the caller's line.
#define ASCEMU_HERE ::ascemu::Here()

namespace ascemu {

using Word = int64_t;

// A source line or, with no file, an address in the program.
struct Site {
    const char* file;
    Word line;
};

ASCEMU_UNTRACED constexpr Site Here(const char* file = __builtin_FILE(), Word line = __builtin_LINE()) {
    return {file, line};
}

// What the running core knows without asking. On the host, `on_device` is 0.
struct Core {
    Word on_device, kind /* as g_coreType */, block, block_index, block_count, sub_block_index, sub_block_count;
    Word objects, tensors;  // how many it has made; Python counts them too, so making one needs no reply
    void* pipe;
};
extern Core core;

// Device pointers lie in this range, which is never mapped but for scratch pages. addresses.py lays it out.
constexpr uintptr_t kDeviceLow = uintptr_t{1} << 40, kDeviceHigh = uintptr_t{5} << 44;

ASCEMU_UNTRACED inline bool IsDevice(const void* address) {
    return reinterpret_cast<uintptr_t>(address) - kDeviceLow < kDeviceHigh - kDeviceLow;
}

enum class Kind : uint8_t {
    kAbsent,    // an argument that was left out
    kNull,      // nullptr
    kType,      // a type as an argument
    kSigned,    // one word
    kBits,      // one word: an unsigned integer, or a float's bits
    kEnum,      // one word
    kPointer,   // one word
    kString,    // a pointer to text
    kText,      // the text itself
    kLocal,     // the words of a LocalData
    kGlobal,    // the words of a GlobalData
    kObject,    // the number of an Object
    kList,      // `count` elements
    kBraces,    // `count` Args
    kGroup,     // a structure, which lists its fields
    kIndirect,  // a pointer that stands for its element
};

class Walker;

struct Type {
    Kind kind;
    const char* name = "";
    size_t size = 0;
    const Type* element = nullptr;
    void (*describe)(const void*, Walker&) = nullptr;
};

struct Absent {};
enum class NoValue { kAbsent };
inline constexpr Absent kNoValue{};

// A LocalTensor is a view, at a byte offset, of one that the language made.
struct LocalData {
    Word handle, offset;
};
constexpr Word kUnsetHandle = -1;

// `offset` and `size` are in bytes from `buffer`. `traits` numbers the cache hint and shape that Python keeps, and is
// -1 until there is a buffer.
struct GlobalData {
    Word buffer, offset, size, traits;
};

// A queue, a Matmul or a tiler. Its state is in Python.
struct Object {
    ASCEMU_UNTRACED Object() : number_(core.on_device ? core.objects++ : ~core.objects++) {}
    Word number_;
};

// The language's name for an element type.
template <class T>
constexpr const char* ElementName() {
    if constexpr (std::is_same_v<T, bool>) {
        return "bool";
    } else if constexpr (std::is_integral_v<T>) {
        const char* names[2][4] = {{"uint8", "uint16", "uint32", "uint64"}, {"int8", "int16", "int32", "int64"}};
        return names[std::is_signed_v<T>][__builtin_ctz(sizeof(T))];
    } else if constexpr (std::is_floating_point_v<T>) {
        return sizeof(T) == 4 ? "float32" : "float64";
    } else {
        return "";
    }
}
template <class T>
inline constexpr const char* kElementName = ElementName<T>();

// The name of one of the language's enumerations. The user's own are plain integers.
template <class T>
inline constexpr const char* kEnumName = "";

// A structure lists its fields in `Describe(Walker&)`; a tensor has a `kKind`; a type that stands for a value, such
// as MatmulType, has a `kValue`.
template <class T, class = void>
inline constexpr bool kDescribes = false;
template <class T>
inline constexpr bool kDescribes<T, typename T::Described> = true;
template <class T, class = void>
inline constexpr bool kIsTensor = false;
template <class T>
inline constexpr bool kIsTensor<T, std::void_t<decltype(T::kKind)>> = true;
template <class T, class = void>
inline constexpr bool kIsObject = false;
template <class T>
inline constexpr bool kIsObject<T, std::void_t<decltype(&T::number_)>> = true;
template <class T, class = void>
inline constexpr bool kHasValue = false;
template <class T>
inline constexpr bool kHasValue<T, std::void_t<decltype(T::kValue)>> = true;
template <class T, class = void>
inline constexpr bool kIsContainer = false;
template <class T>
inline constexpr bool kIsContainer<T, std::void_t<decltype(((T*)nullptr)->data() + ((T*)nullptr)->size())>> = true;

template <class T>
constexpr Type MakeType();
template <class T>
inline constexpr Type kType = MakeType<std::remove_cv_t<T>>();
template <class T>
inline constexpr Type kTypeItself{Kind::kType, kElementName<std::remove_cv_t<T>>};
template <class T>
inline constexpr Type kListOf{Kind::kList, "", sizeof(T), &kType<T>};
inline constexpr Type kAbsentType{Kind::kAbsent};
inline constexpr Type kBracesType{Kind::kBraces};

// A reference to an argument of any type. Being a conversion, it loses to a kernel's own function of the same name.
struct Arg {
    const Type* type;
    const void* value;
    size_t count;

    ASCEMU_UNTRACED constexpr Arg(const Type* type, const void* value, size_t count, Absent)
        : type(type), value(value), count(count) {}
    Arg(std::initializer_list<Arg> items);
    template <class T>
    ASCEMU_UNTRACED Arg(const T& given) {
        if constexpr (kIsContainer<const T>) {
            type = &kListOf<std::remove_reference_t<decltype(*given.data())>>;
            value = given.data();
            count = given.size();
        } else if constexpr (kIsObject<T>) {
            type = &kType<T>;
            value = &given.number_;
        } else {
            type = &kType<T>;
            value = const_cast<const void*>(static_cast<const volatile void*>(__builtin_addressof(given)));
            count = std::extent<T>::value;
        }
    }
};
inline constexpr Arg kNone(&kAbsentType, nullptr, 0, {});

using Args = std::initializer_list<Arg>;

// A structure's `Describe` calls this with its name and fields.
void Fields(Walker& walker, const char* name, Args fields);

#define ASCEMU_DESCRIBE(name, ...) \
    ASCEMU_UNTRACED void Describe(::ascemu::Walker& walker) const { ::ascemu::Fields(walker, name, {__VA_ARGS__}); }

template <class T>
ASCEMU_UNTRACED void DescribeAs(const void* value, Walker& walker) {
    static_cast<const T*>(value)->Describe(walker);
}

template <class T>
constexpr Type MakeType() {
    if constexpr (std::is_same_v<T, Absent> || std::is_same_v<T, NoValue>) {
        return {Kind::kAbsent};
    } else if constexpr (std::is_null_pointer_v<T>) {
        return {Kind::kNull};
    } else if constexpr (std::is_enum_v<T>) {
        return {Kind::kEnum, kEnumName<T>, sizeof(T), &kType<std::underlying_type_t<T>>};
    } else if constexpr (*kElementName<T>) {
        return {std::is_integral_v<T> && std::is_signed_v<T> ? Kind::kSigned : Kind::kBits, kElementName<T>, sizeof(T)};
    } else if constexpr (std::is_array_v<T>) {
        using Element = std::remove_cv_t<std::remove_extent_t<T>>;
        return std::is_same_v<Element, char> ? Type{Kind::kText} : kListOf<Element>;
    } else if constexpr (std::is_pointer_v<T>) {
        using Element = std::remove_cv_t<std::remove_pointer_t<T>>;
        if constexpr (kDescribes<Element> || kIsObject<Element>) {
            return {Kind::kIndirect, "", sizeof(T), &kType<Element>};
        } else {
            return {std::is_same_v<Element, char> ? Kind::kString : Kind::kPointer, kElementName<Element>, sizeof(T)};
        }
    } else if constexpr (kIsTensor<T>) {
        return {T::kKind, kElementName<std::remove_cv_t<typename T::PrimType>>};
    } else if constexpr (kIsObject<T>) {
        return {Kind::kObject};
    } else {
        static_assert(kDescribes<T>, "an argument of this call has a type that no Ascend C call takes");
        if constexpr (kDescribes<T>) return {Kind::kGroup, "", sizeof(T), nullptr, DescribeAs<T>};
        return {Kind::kAbsent};
    }
}

// A type as a template argument.
template <class T>
ASCEMU_UNTRACED Arg TypeArg() {
    if constexpr (kHasValue<T>) {
        return T::kValue;
    } else {
        return Arg(*kElementName<std::remove_cv_t<T>> ? &kTypeItself<T> : &kAbsentType, nullptr, 0, {});
    }
}

// Logs a call. If Python says that this form has results, waits for them and stores them through the Args.
void Send(const Site& site, const char* name, Args templates, Args arguments, const Arg& result);

template <class Result = void>
ASCEMU_UNTRACED Result Call(const Site& site, const char* name, Args templates, Args arguments) {
    if constexpr (std::is_void_v<Result>) {
        Send(site, name, templates, arguments, kNone);
    } else {
        Result result{};
        Send(site, name, templates, arguments, result);
        return result;
    }
}

// An array field that a constructor can take from braces, an array or a pointer.
template <class T, size_t N>
struct List {
    T items[N] = {};

    constexpr List() = default;
    constexpr List(std::initializer_list<T> given) {
        for (size_t i = 0; i < N && i < given.size(); ++i) items[i] = given.begin()[i];
    }
    template <class Pointer, class = std::enable_if_t<std::is_pointer_v<std::decay_t<Pointer>>>>
    constexpr List(const Pointer& given) {
        for (size_t i = 0; i < N && (!std::is_array_v<Pointer> || i < std::extent_v<Pointer>); ++i) items[i] = given[i];
    }
    constexpr const T* data() const { return items; }
    constexpr size_t size() const { return N; }
    constexpr operator T*() { return items; }
    constexpr operator const T*() const { return items; }
};

// Copies from device memory, with the scalar unit's loads.
void Load(void* to, const volatile void* from, size_t size, const Site& site);

#define ASCEMU_ACCESSORS(type, name)                \
    void set_##name(type value_) { name = value_; } \
    type get_##name() const { return name; }

// The element type of a pointer or a tensor.
template <class T>
struct Element {
    using Type = typename T::PrimType;
};
template <class T>
struct Element<T*> {
    using Type = std::remove_cv_t<T>;
};
template <class T>
using ElementOf = typename Element<T>::Type;

// What the host can do with any tiling structure.
#define ASCEMU_TILING_METHODS(Self)                                                        \
    size_t GetDataSize() const { return sizeof(Self); }                                    \
    void SaveToBuffer(void* buffer, size_t capacity) const {                               \
        __builtin_memcpy(buffer, this, capacity < sizeof(Self) ? capacity : sizeof(Self)); \
    }
template <class Self>
struct TilingData {
    ASCEMU_TILING_METHODS(Self)
};

// The site of the call to the function that uses it.
#define ASCEMU_CALLER ::ascemu::SiteOf(__builtin_return_address(0))
Site SiteOf(const void* return_address);

}  // namespace ascemu
