// Matmul's templates. They only carry their arguments to the Python class.
#pragma once

#include "ascemu/generated/calls.h"
#include "ascemu/generated/presets.h"

namespace ascemu {

struct Matrix {
    using Described = void;
    AscendC::TPosition position;
    AscendC::CubeFormat format;
    const Type* dtype;
    bool is_trans;
    AscendC::LayoutMode layout;
    bool ib_share;
    AscendC::TPosition source;

    void Describe(Walker& walker) const {
        Fields(walker, "MatmulType",
               {position, format, Arg(dtype, nullptr, 0, {}), is_trans, layout, ib_share, source});
    }
};

}  // namespace ascemu

namespace AscendC {

template <TPosition POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false, LayoutMode LAYOUT = LayoutMode::NONE,
          bool IBSHARE = false, TPosition SRCPOS = TPosition::GM>
struct MatmulType {
    using T = TYPE;
    static constexpr TPosition pos = POSITION, srcPos = SRCPOS;
    static constexpr CubeFormat format = FORMAT;
    static constexpr LayoutMode layout = LAYOUT;
    static constexpr bool isTrans = ISTRANS, ibShare = IBSHARE;
    static constexpr ascemu::Matrix kValue{POSITION, FORMAT, &ascemu::kTypeItself<T>, ISTRANS, LAYOUT, IBSHARE, SRCPOS};
};

// Fields that are left at 0 are computed by the Python function of the same name, when the Matmul is made.
struct MatmulApiStaticTiling : TCubeTiling {
    MatmulConfig cfg = CFG_NORM;
    int32_t l1Size = 0;

    void Describe(ascemu::Walker& walker) const {
        ascemu::Fields(walker, "", {static_cast<const TCubeTiling&>(*this), cfg, l1Size});
    }
};

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = 0) {
    MatmulApiStaticTiling tiling{};
    tiling.baseM = config.basicM, tiling.baseN = config.basicN, tiling.baseK = config.basicK;
    tiling.singleCoreM = config.singleCoreM, tiling.singleCoreN = config.singleCoreN;
    tiling.singleCoreK = config.singleCoreK;
    tiling.cfg = config;
    tiling.l1Size = l1Size;
    tiling.baseM = config.basicM, tiling.baseN = config.basicN, tiling.baseK = config.basicK;
    tiling.singleCoreM = config.singleCoreM, tiling.singleCoreN = config.singleCoreN;
    tiling.singleCoreK = config.singleCoreK;
    return tiling;
}

template <auto copyOut = nullptr, auto copyA1 = nullptr, auto copyB1 = nullptr>
struct MatmulCallBackFunc {
    template <auto callback>
    static constexpr bool kIsGiven = callback != nullptr;
    static constexpr bool kValue = kIsGiven<copyOut> || kIsGiven<copyA1> || kIsGiven<copyB1>;
};

#define ASCEMU_MATMUL_POLICY(name)                   \
    template <const auto&, class...>                 \
    struct name {                                    \
        static constexpr const char* kValue = #name; \
    }

namespace Impl::Detail {
ASCEMU_MATMUL_POLICY(MatmulPolicy);
ASCEMU_MATMUL_POLICY(TrianUpperMatmulPolicy);
ASCEMU_MATMUL_POLICY(TrianLowerMatmulPolicy);
ASCEMU_MATMUL_POLICY(NBuffer33MatmulPolicy);
ASCEMU_MATMUL_POLICY(SplitMMatmulPolicy);
ASCEMU_MATMUL_POLICY(SplitNMatmulPolicy);
}  // namespace Impl::Detail

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>,
          template <const auto&, class...> class Policy = Impl::Detail::MatmulPolicy>
class Matmul : public ascemu::methods::MatmulMethods<ascemu::Object, typename C::T> {
public:
    Matmul(ascemu::Site site = ASCEMU_HERE) {
        ascemu::Call(site, "ascemu::matmul", {},
                     {*this,
                      {A::kValue, B::kValue, C::kValue, Bias::kValue},
                      config,
                      Callbacks::kValue,
                      Policy<config, void, A, B, C, Bias>::kValue});
    }
};

template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM,
          class Callbacks = MatmulCallBackFunc<>,
          template <const auto&, class...> class Policy = Impl::Detail::MatmulPolicy>
using MatmulImpl = Matmul<A, B, C, Bias, config, Callbacks, Policy>;

}  // namespace AscendC

#define REGIST_MATMUL_OBJ(...) ::ascemu::Call(ASCEMU_HERE, "REGIST_MATMUL_OBJ", {}, {__VA_ARGS__})
