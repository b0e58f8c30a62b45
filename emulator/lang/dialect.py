"""What differs between programs written for pyasc and those written for ascemu or in C++."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """A front end declares one for each kernel. Code asks for the rule that it needs, never which dialect it is."""

    # Leniencies. Each turns an error into a warning where the result is the chip's all the same.
    surplus_cores: bool = False  # vector cores of a mixed launch may repeat another's writes, byte for byte
    scratch_overrun: bool = False  # a routine may overrun its temporary buffer into UB that nothing holds
    # Rules of pyasc's compiler.
    pyasc_semantics: bool = False  # its arithmetic and boolean operators, and errors for what it miscompiles
    core_kind_makes_mixed: bool = True  # a kernel that asks which kind of core it is on gets both kinds
    # Puts a diagnostic's text into the words of the kernel's language.
    reword: Callable[[str], str] = str


ASCEMU = Dialect()
PYASC = Dialect(surplus_cores=True, scratch_overrun=True, pyasc_semantics=True, core_kind_makes_mixed=False)
