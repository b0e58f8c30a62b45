"""A launch from start to report."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any

from ascemu.engine.finding import Finding, Halt
from ascemu.errors import InternalError, KernelError, our_own_work
from ascemu.isa.fault import Fault
from ascemu.isa.native import Entry
from ascemu.isa.trace import Trace
from ascemu.lang.blocks import cores_of
from ascemu.lang.core import LaunchConfig
from ascemu.lang.sites import Sites
from ascemu.runtime.arrays import LaunchArrays
from ascemu.runtime.debugger import KernelUnderPdb, kernel_traceback
from ascemu.runtime.device import Device, announce, current_device
from ascemu.runtime.execution import Execution
from ascemu.runtime.findings import Findings
from ascemu.runtime.kernel import Kernel, LaunchOptions
from ascemu.runtime.l2 import shared_l2
from ascemu.runtime.progress import Progress, note_compiling
from ascemu.runtime.traces import offer_trace

if TYPE_CHECKING:
    from ascemu.report import Report
    from ascemu.timing import Timing

_BATCH_RECORDS = 2048

Entry.on_compile = note_compiling


def launch(kernel: Kernel, blocks: Any) -> Report:
    """Run a kernel on `blocks` blocks of the current device."""
    device, sites, options = current_device(), kernel.sites, kernel.options
    findings = Findings(sites, device.silence, options.dialect.reword)
    arrays = LaunchArrays(device.values)
    try:
        shared = _describe(device, blocks, options, sites)
        kernel.bind(arrays)
        memory = arrays.memory
    except Fault as fault:
        call = sites.running()
        findings.add_fatal(Finding(fault.code, fault.message, None, None, ((0, "the kernel"), (call, "launched here"))))
        announce(refusal := KernelError(findings.diagnostics()))
        raise refusal from None
    progress = Progress(kernel.name, not device.eager)
    if device.timing and device.scheduler == "compiled":
        from ascemu.timing.dataflow import advance

        advance.compile_ahead()  # it takes as long to compile as all the rest
    try:
        with our_own_work():
            execution = Execution(device, shared, memory, findings, progress)
        _execute(execution, kernel, findings)
        with our_own_work():
            report = _report(execution, arrays, kernel.name, options, findings, progress)
    except KernelError as error:
        announce(error)
        raise
    finally:
        arrays.write_back()
        progress.clear()
    announce(report)
    return report


def _describe(device: Device, blocks: Any, options: LaunchOptions, sites: Sites) -> LaunchConfig:
    chip, limit = device.chip, device.limits.blocks
    if not isinstance(blocks, numbers.Integral) or isinstance(blocks, bool):
        raise Fault("dtype", f"the number of blocks must be an integer, not {blocks!r}")
    if not 1 <= int(blocks) <= limit:
        hint = "; raise the limit with Device(limits=Limits(blocks=...))" if int(blocks) > 0 else ""
        raise Fault("field-range", f"the number of blocks is {blocks}, but must be 1..{limit}{hint}")
    cubes, vectors = cores_of(options.kernel_type, chip.spec)
    wave = min(have // need for have, need in ((chip.cube_cores, cubes), (chip.vector_cores, vectors)) if need)
    if wave == 0:
        raise Fault("not-modelled", f"{chip.name} does not have the cores for a {options.kernel_type.name} kernel")
    return LaunchConfig(
        chip_name=chip.name,
        arch=chip.arch,
        capacity=chip.capacity,
        clock_mhz=chip.clock_mhz,
        blocks=int(blocks),
        cubes=cubes,
        vectors=vectors,
        wave=wave,
        cross_core=options.inferred or options.kernel_type.name.startswith("MIX"),
        auto_sync=device.auto_sync and options.auto_sync,
        insert_sync=options.insert_sync,
        dialect=options.dialect,
        matmul_cube_only=options.matmul_cube_only,
        values=device.values,
        batch=1 if device.eager else _BATCH_RECORDS,
        max_loop_iterations=device.limits.loop_iterations,
        sites=sites,
    )


def _execute(execution: Execution, kernel: Kernel, findings: Findings) -> None:
    try:
        execution.run(KernelUnderPdb(kernel) if execution.device.pdb else kernel)
    except Halt as halt:
        findings.add_fatal(halt.finding)
        # The traceback leads a debugger to the kernel's frame, where the fault was raised on the spot.
        origin = halt.__cause__ or (halt if execution.device.eager else None)
        frames = kernel_traceback(origin, kernel.sites) if origin else None
        raise KernelError(findings.diagnostics()).with_traceback(frames) from None
    except Exception as error:
        # The kernel's own exception probably came of the wrong values that an error caused.
        if findings.failed and not isinstance(error, InternalError):
            raise KernelError(findings.diagnostics()) from error
        raise
    if findings.failed:
        raise KernelError(findings.diagnostics())


def _time(execution: Execution, trace: Trace, arrays: LaunchArrays, progress: Progress) -> Timing:
    from ascemu.timing import simulate

    device, contents = execution.device, None
    if shared := shared_l2(device.l2, device.carried_l2):
        trace, contents = shared.place(trace, arrays.placed, device.chip)
    return simulate(
        trace,
        device.chip,
        l2=device.l2,
        contents=contents,
        timeline=device.timeline and execution.instructions <= device.limits.timeline,
        scheduler=device.scheduler,
        progress=lambda share: progress.show(f"timing, {share:.0%}"),
    )


def _report(
    execution: Execution,
    arrays: LaunchArrays,
    name: str,
    options: LaunchOptions,
    findings: Findings,
    progress: Progress,
) -> Report:
    from ascemu.report import build_report
    from ascemu.report.context import fields_as_text
    from ascemu.report.outcome import Outcome

    device, shared, trace = execution.device, execution.launch, execution.trace()
    offer_trace(trace)
    timing = _time(execution, trace, arrays, progress) if device.timing else None
    settings = {name: getattr(device, name) for name in ("values", "checks", "timing", "l2")}
    return build_report(
        Outcome(
            kernel=name,
            kernel_type=options.kernel_type.name,
            blocks=shared.blocks,
            chip=device.chip,
            settings=settings | {"auto_sync": shared.auto_sync},
            trace=trace,
            timing=timing,
            buffers=execution.buffers(),
            diagnostics=findings.diagnostics(),
            resolve=shared.sites.resolve,
            caller=shared.sites.caller,
            reword=options.dialect.reword,
            arguments=fields_as_text(arrays.arguments),
        )
    )
