"""Stand-ins for the headers that come with the vendor's toolkit, or that its build makes. Each includes one of ours."""

from __future__ import annotations

import re

CUBE_ONLY_MARK = "__ascemu_cube_only__"

# These exist from the start. Others are made when the preprocessor misses them, which costs another run of it.
COMMON = (
    *("kernel_operator.h", "kernel_utils.h", "kernel_tiling/kernel_tiling.h", "lib/matmul_intf.h", "acl/acl.h"),
    *("register/tilingdata_base.h", "tiling/tiling_api.h", "tiling/platform/platform_ascendc.h"),
    *("register/op_def_registry.h", "register/op_impl_registry.h", "log/log.h", "util/math_util.h"),
    "ascendc/host_api/tiling/template_argument.h",
)
_KERNEL_PARTS = "operator|struct|utils|tpipe|tensor|type|common|log|macros|event|reg|basic|vec|cube|data_copy"
# Patterns for the vendor's names without ".h", each with our header. The first that fits counts.
_HOST_UTILITIES = r"(math|platform|shape|const|tiling_base)_util|infershape_\w+_util|fp16|bfloat16|opbase_export"
_OURS = {
    r"aclnn/(acl_meta|aclnn_base)|acl_meta": "operator/aclnn.h",
    r"aclnnop/(level2/)?aclnn_chunk_cat|interp_api|asdsip": "operator/library.h",
    r"(ascendc/host_api/)?tiling/template_argument|graph/c_types": "operator/template_key.h",
    r"(op_common/)?op_kernel/(math|platform)_util": "operator/arithmetic.h",
    r"register/(\w*op_(def|impl)_registry|op_def|register)|(exe_graph/)?runtime/\w*(shape|tensor|context|vector|attrs)"
    r"|graph/(utils/type_utils|operator)|platform/(platform_info|platform_infos_def|soc_spec)|securec|aclnn/opdev/platform|op_api/op_util"
    rf"|(op_common/)?(log/log|(op_host/)?(util/)?({_HOST_UTILITIES}|tiling_base_class))": "operator/host.h",
    r"acl/acl(_rt|_base)?": "acl.h",
    r"kernel_tiling/kernel_tiling|register/tilingdata_base": "tiling_data.h",
    r"securec|tiling/tiling_api|(tiling/)?platform/platform_ascendc|graph/(tensor|types)": "host.h",
    r"(lib|adv_api|tiling)/[\w/]*tiling": "host.h",
    r"(lib|adv_api)/[\w/]*matmul\w*": "matmul_names.h",
    rf"kernel_({_KERNEL_PARTS})(_\w+)?|(lib|adv_api|(ascendc/)?basic_api|utils/(debug|std))/[\w/]+": "kernel.h",
}
_LAUNCHER = re.compile(r"aclrtlaunch_(\w+)\.h", re.ASCII)
_MISSED = re.compile(r"error: '?([\w/]+\.h)\W+(?:No such file|file not found)", re.ASCII)


def missed_header(compiler_output: str) -> str | None:
    found = _MISSED.search(compiler_output)
    return found[1] if found else None


def stand_in(name: str) -> str | None:
    """The text for a header, or None if it is not the vendor's."""
    if launcher := _LAUNCHER.fullmatch(name):
        return f'#pragma once\n#include "ascemu/acl.h"\nASCEMU_LAUNCHER({launcher[1]})\n'
    for pattern, ours in _OURS.items():
        if re.fullmatch(rf"({pattern})\.h", name):
            return f'#include "ascemu/{ours}"\n#ifdef ASCENDC_CUBE_ONLY\nextern int {CUBE_ONLY_MARK};\n#endif\n'
    return None
