"""Refusals, under the status names that CANN's host calls return."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from enum import IntEnum

from ascemu.errors import InputError

FAMILIES = ("aclnn", "acl")


class Status(IntEnum):
    ACL_ERROR_INVALID_PARAM = 100000
    ACL_ERROR_OP_INPUT_NOT_MATCH = 100021
    ACL_ERROR_OP_OUTPUT_NOT_MATCH = 100022
    ACL_ERROR_UNSUPPORTED_DATA_TYPE = 100026
    ACLNN_ERR_PARAM_NULLPTR = 161001
    ACLNN_ERR_PARAM_INVALID = 161002


class OperatorError(InputError):
    """A call that an operator refuses. Nothing has run, and the outputs are untouched."""

    def __init__(self, reason: str, status: Status = Status.ACL_ERROR_INVALID_PARAM, operator: str = "") -> None:
        super().__init__(reason, status, operator)
        self.reason = reason
        self.status = status
        self.operator = operator

    def __str__(self) -> str:
        return f"{self.operator + ': ' if self.operator else ''}{self.reason} ({self.status.name})"


def is_symbolic(value: object) -> bool:
    """Whether this is a size that torch.compile or torch.export leaves open, or a condition on one."""
    return type(value).__name__ in ("SymInt", "SymBool")


def require(condition: object, reason: str, status: Status = Status.ACL_ERROR_INVALID_PARAM) -> None:
    """Refuse the call unless `condition` holds. `reason` should name the argument, its value and the rule.

    A condition on symbolic sizes waits for the real call, since asking for its value would narrow those sizes.
    """
    if not (is_symbolic(condition) or condition):
        raise OperatorError(reason, status)


@contextlib.contextmanager
def refusing_as(operator: str, family: str) -> Iterator[None]:
    """Give refusals raised inside the operator's name and its family's status. aclnn has only two."""
    try:
        yield
    except OperatorError as error:
        status = error.status
        if family == "aclnn" and status is not Status.ACLNN_ERR_PARAM_NULLPTR:
            status = Status.ACLNN_ERR_PARAM_INVALID
        elif family == "acl" and status.name.startswith("ACLNN"):
            status = Status.ACL_ERROR_INVALID_PARAM
        raise OperatorError(error.reason, status, error.operator or operator) from None
