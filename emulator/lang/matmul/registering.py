"""Making Matmul objects ready, and deciding who runs their work."""

from __future__ import annotations

from ascemu.isa.arch import Feature
from ascemu.isa.fault import Fault
from ascemu.isa.machine import CoreKind, Space
from ascemu.isa.record import address_of
from ascemu.lang.api import Task, Unit, api
from ascemu.lang.core import Core, current
from ascemu.lang.cross_core import hold_flags
from ascemu.lang.cube.formats import MatmulPolicy, ScheduleType
from ascemu.lang.matmul.api import Matmul
from ascemu.lang.matmul.service import Client, DualMaster, PairedClient, serve
from ascemu.lang.matmul.tiling import TCubeTiling
from ascemu.lang.pipe import TPipe
from ascemu.lang.tensor import GlobalAddress, GlobalTensor

_MOST_OBJECTS = 4


@api(cpp="REGIST_MATMUL_OBJ", task=Task.MATMUL, unit=Unit.MATMUL)
def register_matmul(
    pipe: TPipe,
    workspace: GlobalAddress | GlobalTensor | None,
    matmul: Matmul,
    tiling: TCubeTiling | None = None,
    *more: Matmul | TCubeTiling | None,
) -> None:
    """Make Matmul objects ready, each followed by its tiling if it has one yet.

    In a mixed kernel the cube core does not return from this: it serves its vector cores until they finish. There may
    then be four objects, N of which hold cross-core flags 0 to 2N - 1, and `workspace` must be as large as the
    library's part of one. None stands for the part that the framework supplies.
    """
    core, given = current(), (matmul, tiling, *more)
    if not isinstance(pipe, TPipe) or not isinstance(matmul, Matmul):
        raise Fault("dtype", "register_matmul takes a TPipe, the workspace, a Matmul and its tiling")
    if not core.launch.cubes and not core.launch.spec.has(Feature.ONE_CORE):
        raise Fault(
            "not-modelled",
            "Matmul needs a cube core, and this launch has none; set kernel_type to MIX_AIC_1_2 or AIC_ONLY",
        )
    for each, following in zip(given, (*given[1:], None), strict=True):
        if not isinstance(each, Matmul | TCubeTiling | None):
            raise Fault(
                "dtype", f"register_matmul takes Matmul objects and their TCubeTilings, not {type(each).__name__}"
            )
        if isinstance(each, Matmul) and isinstance(following, TCubeTiling):
            each.init(following)
        elif isinstance(each, Matmul) and each._static and each._tiling is None:
            each.init()
    if core.launch.cubes and core.launch.vectors and not core.launch.matmul_cube_only:
        _require_workspace(core, workspace)
        _share_out(core, [each for each in given if isinstance(each, Matmul)])


regist_matmul_obj = register_matmul


def _require_workspace(core: Core, workspace: GlobalAddress | GlobalTensor | None) -> None:
    if workspace is None:
        return
    if not isinstance(workspace, GlobalAddress | GlobalTensor):
        raise Fault("dtype", f"register_matmul: the workspace must be an address in GM, not {type(workspace).__name__}")
    core.flush()
    room, needed = (
        core.sink.bounds(Space.GM, workspace._ref)[1] - address_of(workspace._ref),
        core.launch.spec.system_workspace_bytes,
    )
    if room < needed:
        raise Fault(
            "out-of-bounds",
            f"Matmul keeps its messages in the first {needed} bytes of the workspace, but this one has {room}; add "
            "the platform's get_lib_api_work_space_size() to its size",
        )


def _share_out(core: Core, objects: list[Matmul]) -> None:
    """Give each object of a mixed kernel its way to the cube core."""
    if len(objects) > _MOST_OBJECTS:
        raise Fault("capacity", f"a mixed kernel may have {_MOST_OBJECTS} Matmul objects, not {len(objects)}")
    shares = [bool(each._types["A"].ib_share and each._types["B"].ib_share) for each in objects]
    masters = [bool(each._config.enable_mix_dual_master) for each in objects]
    for name, values in (("ib_share on both A and B", shares), ("enable_mix_dual_master", masters)):
        if len(set(values)) > 1:
            raise Fault("field-range", f"either all of a kernel's Matmul objects have {name}, or none has")
    if masters[0] and core.launch.vectors == 2 and not shares[0]:
        raise Fault("field-range", "with two vector cores a block, enable_mix_dual_master needs ib_share on A and B")
    hold_flags(core, range(2 * len(objects)), f"{len(objects)} Matmul object{'s hold' if objects[1:] else ' holds'}")
    for number, each in enumerate(objects):
        outer_product = each._config.schedule_type == ScheduleType.OUTER_PRODUCT and not each._types["A"].layout
        if outer_product or each._policy is MatmulPolicy.NBuffer33MatmulPolicy:
            raise Fault("field-range", "Matmul's OUTER_PRODUCT and NBuffer33 need the cube alone; set matmul_cube_only")
        if masters[0]:
            each._runner = DualMaster(number)
        elif core.core_id.kind is CoreKind.AIV:
            each._runner = PairedClient(number) if shares[0] else Client()
    if core.core_id.kind is CoreKind.AIC and not masters[0]:
        serve()
