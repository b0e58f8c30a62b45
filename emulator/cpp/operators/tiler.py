"""Runs a project's tiling function, applies a call's overrides, and chooses the kernel's build."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ascemu import ops
from ascemu.cpp.operators import kernels
from ascemu.cpp.operators.definition import Combination, Note
from ascemu.cpp.operators.host_program import HostProgram, Tiled
from ascemu.cpp.operators.signature import Signature
from ascemu.cpp.operators.structures import Structure
from ascemu.cpp.operators.template_keys import Instance
from ascemu.cpp.operators.tiling import (
    BLOCKS,
    KEY,
    WORKSPACE,
    Launch,
    Overrides,
    ProjectTiling,
    changed_data,
    told_chip,
)
from ascemu.isa.arch import ArchSpec
from ascemu.runtime.device import Device, current_device

_TILING_ALIGNMENT = 8


class Tiler:
    """Outputs that are `zeroed` start as zeros."""

    def __init__(self, signature: Signature, zeroed: Collection[str], taken: set[str]) -> None:
        self._signature, self._name, self._zeroed = signature, signature.definition.name, tuple(zeroed)
        self.overrides = Overrides(self._structures(signature.host(current_device().chip)), taken)

    def _structures(self, host: HostProgram) -> list[Structure]:
        """Those that this operator may write: all but the ones that are registered only for others.

        One that is for a single key is registered as in Add_1.
        """
        own = {number for owner, number in host.registered.items() if self._name in (owner, owner.rpartition("_")[0])}
        others = set(host.registered.values()) - own
        return [each for number, each in host.structures.items() if number not in others]

    def tile(self, /, **values: Any) -> ProjectTiling:
        signature, chip, changes = self._signature, values["chip"], self.overrides.chosen(values)
        reason = f"it is defined for {', '.join(signature.definition.chips)}, not for {chip.name}; choose such a chip"
        ops.require(signature.definition.runs_on(chip.spec), f"{reason}, or add this one with AddConfig")
        if not any(math.prod(values[each.name].shape) for each in signature.prototype.outputs):
            return ProjectTiling(blocks=0)  # as in aclnn, which calls no tiling function then
        host, combination = signature.host(chip), signature.combination_of(values)
        has_tiling = "Tiling" in host.definitions[self._name].functions
        ops.require(has_tiling, f"its host code registers no tiling function for {chip.name}")
        with Device(told_chip(chip, changes), limits=current_device().limits):
            notes = host.ask(signature.request("Tiling", combination, values), "tiling function")
        (tiled,) = next(noted for kind, noted in notes if kind == "tiled")

        settings = {KEY: tiled.key, BLOCKS: tiled.blocks, WORKSPACE: tiled.workspace}
        key, blocks, workspace = (changes.get(what, value) for what, value in settings.items())
        ops.require(blocks, "its tiling function asks for no blocks; it must call SetBlockDim with 1 or more")
        ops.require(key < 1 << 64, f"the tiling key {key} does not fit in 64 bits")
        ops.require(workspace <= chip.hbm_bytes, f"its workspace has {workspace:,} bytes, more than {chip.name}'s GM")
        structure = tiled.structure or host.structures.get(host.registered.get(self._name, 0))
        fields = [each for each in (structure.fields() if structure else ()) if each.end <= len(tiled.data)]
        chosen = settings | {each.path: each.read(tiled.data) for each in fields}
        data = changed_data(tiled.data, fields, {path: changes[path] for path in changes if path not in settings})
        changed = replace(tiled, key=key, data=data, structure=structure)
        launch, instance = self._launch(host, chip.spec, combination, changed, notes)
        return ProjectTiling(
            blocks=blocks,
            workspace=workspace,
            key=key,
            fields={each.path: each.read(data) for each in fields},
            template=instance.arguments if instance else {},
            overridden={what: chosen[what] for what in changes},
            launch=launch,
        )

    def _launch(
        self, host: HostProgram, spec: ArchSpec, combination: Combination, tiled: Tiled, notes: Sequence[Note]
    ) -> tuple[Launch, Instance | None]:
        definition, project = host.definitions[self._name], self._signature.project
        entry = project.layout.entry(*kernels.entry_names(definition), spec)
        instance = self._instance(host, tiled.key, notes) if entry.is_template else None
        macros = [("TILING_KEY_VAR", f"{tiled.key}UL"), *kernels.type_macros(definition, combination)]
        header = kernels.tiling_header(
            host.structures.values(), tiled.structure, entry, project.layout.kernel_code(spec)
        )
        request, name = kernels.kernel_request(
            project.request("op_kernel", [entry.file]), entry, macros, header, instance
        )
        # A kernel may copy a larger structure than this key's, and use only its start.
        size = max([len(tiled.data), *(each.size for each in self._structures(host) if tiled.data)])
        data = tiled.data.ljust(size + -size % _TILING_ALIGNMENT, b"\0")
        starts = zip(definition.outputs, combination.initial[len(definition.inputs) :], strict=True)
        initial = tuple(0 if each.name in self._zeroed else value for each, value in starts)
        return Launch(request, name, data, initial), instance

    def _instance(self, host: HostProgram, key: int, notes: Sequence[Note]) -> Instance:
        """By the declaration that made the key, if one did. Where the host knows none, the key is the argument."""
        used = [noted[0] for kind, noted in notes if kind == "template"]
        names = [name for name in (*used, self._name, *host.template_keys) if name in host.template_keys]
        return host.template_keys[names[0]].instance(key) if names else Instance({"key": str(key)})
