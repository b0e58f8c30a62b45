"""The calls that transpose."""

from collections.abc import Sequence
from typing import Any, overload

from ascemu.isa import record
from ascemu.isa.dtypes import DType, as_dtype, uint16, uint64
from ascemu.isa.fault import Fault
from ascemu.isa.instructions.vector.transpose import ROWS, VNCHWCONV, VTRANSPOSE, VTRANSPOSE_IMAGE, TransposeType
from ascemu.isa.machine import BLOCK_BYTES, Space
from ascemu.lang.api import Task
from ascemu.lang.core import Core, current, operand_type
from ascemu.lang.enums import HardEvent
from ascemu.lang.integers import whole_number
from ascemu.lang.overloads import bind
from ascemu.lang.tensor import LocalTensor, Tensor
from ascemu.lang.vector.forms import params_of, vector_call
from ascemu.lang.vector.params import Braces, TransDataTo5HDParams, TransposeParamsExt
from ascemu.lang.vector.routines import OneSite, handshake, whole_ub


# fmt: off
@overload
def transpose(dst: LocalTensor, src: LocalTensor) -> None: ...
@overload
def transpose(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor,
              params: TransposeParamsExt | Braces) -> None: ...
# fmt: on
@vector_call("Transpose", Task.REARRANGING, keywords={"transposeParams": "params"})
def transpose(
    dst: LocalTensor,
    src: LocalTensor,
    shared_tmp_buffer: LocalTensor | None = None,
    params: TransposeParamsExt | Braces | None = None,
) -> None:
    """Transpose a 16×16 matrix of 16-bit elements; or, as `params` says, NCHW to NHWC or back.

    A 16×16 matrix may be transposed in place, and for it `n_size` and `c_size` are no-ops. Checked: types, alignment,
    bounds, overlap, the limits of the shape, and the size of the temporary buffer, which is overwritten.
    """
    core = current()
    if shared_tmp_buffer is None and params is None:
        core.issue(VTRANSPOSE, (), dst, src)
        return
    shape = params_of(params, TransposeParamsExt)
    kind = shape.transpose_type
    if kind == TransposeType.TRANSPOSE_ND2ND_B16:
        if (shape.h_size, shape.w_size) != (ROWS, ROWS):
            raise Fault("field-range", f"Transpose: ND2ND_B16 takes 16×16, not {shape.h_size}×{shape.w_size}")
        core.issue(VTRANSPOSE, (), dst, src)
    elif kind in (TransposeType.TRANSPOSE_NCHW2NHWC, TransposeType.TRANSPOSE_NHWC2NCHW):
        sizes = (shape.n_size, shape.c_size, shape.h_size, shape.w_size)
        core.issue(VTRANSPOSE_IMAGE, (*sizes, kind == TransposeType.TRANSPOSE_NCHW2NHWC), dst, src, shared_tmp_buffer)
    elif kind != TransposeType.TRANSPOSE_TYPE_NONE:
        raise Fault("not-modelled", f"Transpose does not support {kind!r}; it takes ND2ND_B16, NCHW2NHWC and NHWC2NCHW")


def _check_within_allocations(core: Core, name: str, tensors: Sequence[Tensor], repeats: int, stride: int) -> None:
    """The instruction has one operand for the whole list, so the engine cannot check each entry against its bounds."""
    reach = (max(repeats - 1, 1) * stride + 1) * BLOCK_BYTES
    for index, tensor in enumerate(tensors if repeats else ()):
        (start, end), address = core.sink.bounds(Space.UB, tensor._ref), record.address_of(tensor._ref)
        if address < start or address + reach > end:
            raise Fault(
                "out-of-bounds",
                f"TransDataTo5HD: {name}[{index}] reaches bytes {address - start}..{address - start + reach} "
                f"of a buffer of {end - start}",
            )


def _rows(
    core: Core, name: str, entries: Any, dtype: DType, repeats: Any, stride: Any
) -> tuple[Tensor, tuple[int, ...]]:
    """A tensor that covers all of a list's entries, and their offsets from it."""
    if not isinstance(entries, list | tuple) or len(entries) != ROWS:
        raise Fault("dtype", f"TransDataTo5HD: {name} must be a list of {ROWS} tensors or addresses")
    if type(head := entries[0]) is LocalTensor and (kind := head._type) is not None:
        base = head._ref
        offsets = [each._ref - base for each in entries if type(each) is LocalTensor and each._type is kind]
        if len(offsets) == ROWS:
            ordered = sorted(offsets)
            low, high = ordered[0], ordered[-1]
            if record.region_of(base + low) == record.region_of(base + high) or kind.space is not Space.UB:
                return entries[offsets.index(low)], tuple([each - low for each in offsets] if low else offsets)
    if isinstance(entries[0], Tensor):
        types = {operand_type(each, f"TransDataTo5HD: each entry of {name}") for each in entries}
        if len(types) > 1:
            raise Fault("dtype", f"TransDataTo5HD: the tensors of {name} must be of one dtype, and all in UB")
        if entries[0]._type.space is not Space.UB:
            raise Fault("dtype", f"TransDataTo5HD: the tensors of {name} must be in UB")
        _check_within_allocations(
            core, name, entries, whole_number(repeats, "repeat_times"), whole_number(stride, "a stride")
        )
        dtype, entries = entries[0].dtype, [record.address_of(each._ref) for each in entries]
    addresses = [whole_number(each, f"each address of {name}") for each in entries]
    first = min(addresses)
    return whole_ub(core, dtype, first), tuple(address - first for address in addresses)


# fmt: off
@overload
def trans_data_to_5hd(dst_list: Sequence[LocalTensor], src_list: Sequence[LocalTensor],
                      params: TransDataTo5HDParams | Braces, dtype: DType = uint16) -> None: ...
@overload
def trans_data_to_5hd(dst_list: Sequence[int], src_list: Sequence[int], params: TransDataTo5HDParams | Braces,
                      dtype: DType = uint16) -> None: ...
@overload
def trans_data_to_5hd(dst: LocalTensor, src: LocalTensor, params: TransDataTo5HDParams | Braces,
                      dtype: DType = uint16) -> None: ...
# fmt: on
@vector_call("TransDataTo5HD", Task.REARRANGING, ("dtype",), keywords={"nchwconvParams": "params"})
def trans_data_to_5hd(*args: Any, **named: Any) -> None:
    """Transpose the 16 blocks at src_list into the 16 at dst_list.

    A list is of tensors or of `get_phy_addr()` addresses, or is a uint64 tensor of addresses. Addresses need `dtype`,
    which is a no-op with tensors. A lone repeat has the strides applied before it. Checked: types, alignment, bounds
    and overlap.
    """
    if len(args) == 3 and not named and type(args[0]) is list is type(args[1]):
        _transpose_rows(args[0], args[1], params_of(args[2], TransDataTo5HDParams), uint16)
        return
    given = bind(trans_data_to_5hd, args, named)
    params, dtype = params_of(given["params"], TransDataTo5HDParams), as_dtype(given["dtype"])
    if "dst" not in given:
        _transpose_rows(given["dst_list"], given["src_list"], params, dtype)
        return
    tables = given["dst"], given["src"]
    if {table.dtype for table in tables} != {uint64}:
        raise Fault("dtype", "TransDataTo5HD: a tensor of addresses must be uint64")
    with OneSite():
        dst_list, src_list = ([table.get_value(index) for index in range(ROWS)] for table in tables)
        handshake(HardEvent.S_V)
        _transpose_rows(dst_list, src_list, params, dtype)


def _transpose_rows(dst_list: Any, src_list: Any, p: TransDataTo5HDParams, dtype: DType) -> None:
    core = current()
    dst, dst_rows = _rows(core, "dst_list", dst_list, dtype, p.repeat_times, p.dst_rep_stride)
    src, src_rows = _rows(core, "src_list", src_list, dtype, p.repeat_times, p.src_rep_stride)
    fields = (dst_rows, src_rows, p.dst_high_half, p.src_high_half, p.repeat_times, p.dst_rep_stride, p.src_rep_stride)
    core.issue(VNCHWCONV, fields, dst, src)
