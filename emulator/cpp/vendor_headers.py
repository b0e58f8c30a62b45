"""Stand-ins for the headers that come with the vendor's toolkit, or that its build makes. Each includes one of ours."""

from __future__ import annotations

import re

CUBE_ONLY_MARK = "__ascemu_cube_only__"

# These exist from the start. Others are made when the preprocessor misses them, which costs another run of it.
COMMON = (
    *("kernel_operator.h", "kernel_utils.h", "kernel_tiling/kernel_tiling.h", "lib/matmul_intf.h", "acl/acl.h"),
    *("register/tilingdata_base.h", "tiling/tiling_api.h", "tiling/platform/platform_ascendc.h"),
)
_KERNEL_PARTS = "operator|struct|utils|tpipe|tensor|type|common|log|macros|event|reg|basic|vec|cube|data_copy"
# Patterns for the vendor's names without ".h", each with our header. The first that fits counts.
_OURS = {
    r"acl/acl(_rt|_base)?": "acl.h",
    r"kernel_tiling/kernel_tiling|register/tilingdata_base": "tiling_data.h",
    r"securec|tiling/tiling_api|(tiling/)?platform/platform_ascendc|graph/(tensor|types)": "host.h",
    r"(lib|adv_api)/[\w/]*tiling": "host.h",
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
