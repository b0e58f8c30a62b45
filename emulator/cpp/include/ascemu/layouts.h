// The vendor's small standard library, and its layouts. Kernels use these in constant expressions.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <array>
#include <tuple>
#include <type_traits>
#include <utility>

#include "ascemu/call.h"

namespace AscendC {

namespace Std {

using namespace std;

template <size_t value>
using Int = integral_constant<size_t, value>;
template <class A, class B>
using IsSame = is_same<A, B>;
template <class T, class... Others>
inline constexpr bool is_one_of_v = (is_same_v<T, Others> || ...);
template <class T>
inline constexpr bool is_tuple_v = requires { tuple_size<remove_cvref_t<T>>::value; };
template <class T>
using is_tuple = bool_constant<is_tuple_v<T>>;

template <class A, class B>
constexpr A min(const A a, const B b) {
    return b < a ? A(b) : a;
}
template <class A, class B>
constexpr A max(const A a, const B b) {
    return a < b ? A(b) : a;
}

}  // namespace Std

template <class... Parts>
using Shape = std::tuple<Parts...>;
template <class... Parts>
using Stride = std::tuple<Parts...>;
template <class... Parts>
using Coord = std::tuple<Parts...>;

template <class... Parts>
constexpr Shape<Parts...> MakeShape(const Parts&... parts) {
    return {parts...};
}
template <class... Parts>
constexpr Stride<Parts...> MakeStride(const Parts&... parts) {
    return {parts...};
}
template <class... Parts>
constexpr Coord<Parts...> MakeCoord(const Parts&... parts) {
    return {parts...};
}

}  // namespace AscendC

namespace ascemu {

template <class Shape>
constexpr int64_t ElementsOf(const Shape& shape) {
    if constexpr (AscendC::Std::is_tuple_v<Shape>) {
        return std::apply([](const auto&... axes) { return (ElementsOf(axes) * ... * 1); }, shape);
    } else {
        return shape;
    }
}

// The part of an index that comes from `axis` and those after it. One number for several axes is spread over them,
// the first fastest.
template <size_t axis = 0, class Coord, class Shape, class Stride>
constexpr int64_t IndexOf(const Coord& coord, const Shape& shape, const Stride& stride) {
    if constexpr (!AscendC::Std::is_tuple_v<Shape>) {
        return int64_t(coord) * int64_t(stride);
    } else if constexpr (axis == std::tuple_size_v<Shape>) {
        return 0;
    } else if constexpr (AscendC::Std::is_tuple_v<Coord>) {
        return IndexOf(std::get<axis>(coord), std::get<axis>(shape), std::get<axis>(stride)) +
               IndexOf<axis + 1>(coord, shape, stride);
    } else {
        int64_t size = ElementsOf(std::get<axis>(shape)), whole = coord;
        int64_t part = axis + 1 == std::tuple_size_v<Shape> ? whole : whole % size;
        return IndexOf(part, std::get<axis>(shape), std::get<axis>(stride)) +
               IndexOf<axis + 1>(whole / size, shape, stride);
    }
}

}  // namespace ascemu

namespace AscendC {

template <class ShapeType, class StrideType>
class Layout {
public:
    constexpr Layout(const ShapeType& shape = {}, const StrideType& stride = {}) : shape_(shape), stride_(stride) {}

    constexpr const ShapeType& GetShape() const { return shape_; }
    constexpr const StrideType& GetStride() const { return stride_; }
    template <class CoordType>
    constexpr int64_t operator()(const CoordType& coord) const {
        return ascemu::IndexOf(coord, shape_, stride_);
    }

private:
    ShapeType shape_;
    StrideType stride_;
};

template <class ShapeType, class StrideType>
constexpr Layout<ShapeType, StrideType> MakeLayout(const ShapeType& shape, const StrideType& stride) {
    return {shape, stride};
}
template <class CoordType, class ShapeType, class StrideType>
constexpr int64_t Crd2Idx(const CoordType& coord, const Layout<ShapeType, StrideType>& layout) {
    return layout(coord);
}
template <class CoordType, class ShapeType, class StrideType>
constexpr int64_t Crd2Idx(const CoordType& coord, const ShapeType& shape, const StrideType& stride) {
    return ascemu::IndexOf(coord, shape, stride);
}

// TransData reads only the shapes of its layouts.
template <class Source, class Target>
struct TransDataParams {
    using Described = void;
    Source srcLayout;
    Target dstLayout;

    ASCEMU_UNTRACED void Describe(ascemu::Walker& walker) const {
        auto listed = [](auto... sizes) { return std::array<int64_t, sizeof...(sizes)>{int64_t(sizes)...}; };
        ascemu::Fields(walker, "TransDataParams",
                       {std::apply(listed, srcLayout.GetShape()), std::apply(listed, dstLayout.GetShape())});
    }
};

}  // namespace AscendC
