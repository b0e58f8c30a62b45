"""The tiling structs. Only their shapes are read: each call splits its work by the temporary space that it has."""

from __future__ import annotations

import math
from typing import Any

from ascemu.isa.dtypes import float32, int32
from ascemu.isa.fault import Fault
from ascemu.lang import spelling
from ascemu.lang.highlevel.calls import size_of
from ascemu.lang.structs import Field, Struct
from ascemu.lang.tensor import LocalTensor

__all__ = [
    *("BatchNormTiling", "DeepNormTiling", "GroupNormTiling", "LayerNormGradBetaTiling", "LayerNormGradTiling"),
    *("LayerNormTiling", "LogSoftMaxTiling", "PadTiling", "RmsNormTiling", "SoftMaxTiling", "SoftmaxTiling"),
    "UnPadTiling",
]


def _struct(name: str, members: str) -> Any:
    fields = {
        member: Field(float32 if member.startswith("reciprocal") else int32, 0, spelling.camel_case(member))
        for member in members.split()
    }
    return type(name, (Struct,), {"__module__": __name__, **fields})


SoftmaxTiling = SoftMaxTiling = LogSoftMaxTiling = _struct(
    "SoftmaxTiling",
    "src_m src_k src_size out_max_m out_max_k out_max_size split_m split_k split_size reduce_m reduce_k reduce_size "
    "range_m tail_m tail_split_size tail_reduce_size",
)
RmsNormTiling = _struct(
    "RmsNormTiling",
    "b_length s_length h_length original_h_length reciprocal_of_h_length main_bsh_length main_bs_length "
    "main_bs_length_align loop_round input_tail_pos tail_bsh_length tail_bs_length",
)
LayerNormTiling = DeepNormTiling = LayerNormGradTiling = LayerNormGradBetaTiling = _struct(
    "LayerNormTiling", "b_length s_length h_length original_h_length"
)
BatchNormTiling = _struct("BatchNormTiling", "original_b_length mean_var_size")
GroupNormTiling = _struct("GroupNormTiling", "n c hw g")
PadTiling = UnPadTiling = _struct("PadTiling", "src_height src_width src_ori_width")


def has_shape(tensor: LocalTensor) -> bool:
    return tensor._note("shape") is not None


def layout_of(api: str, tensor: LocalTensor, *stated: tuple[Any, Any, Any]) -> tuple[int, int, int]:
    """The rows, their stride and their length: from the first of `stated` with a stride, or else from the tensor."""
    rows, stride, length = next((each for each in stated if each[1]), (0, 0, 0))
    if not stride:
        if not has_shape(tensor):
            raise Fault(
                "field-range",
                f"{api} does not know the shape of its source; fill in the tiling or the shape argument, or call "
                "set_shape_info on the tensor",
            )
        *outer, stride = tensor.shape
        rows, length = math.prod(outer), tensor.get_shape_info().original_shape(-1)
    rows, stride = size_of(api, "the number of rows", rows), size_of(api, "the padded length of a row", stride)
    length = size_of(api, "the length of a row", length or stride)
    if length > stride:
        raise Fault("field-range", f"{api}: a row has {length} elements, but its padded length is only {stride}")
    return rows, stride, length
