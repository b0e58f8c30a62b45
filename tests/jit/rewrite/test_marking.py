"""`ceildiv` on a plain integer shows that code was rewritten."""

import contextlib
import dataclasses
import functools
import io
import pdb
import sys
import traceback

import pytest

import ascemu
from ascemu import asc
from ascemu.lang.matmul.api import MatmulIterator
from tests.jit.rewrite.kernels import load, on_core


def test_closures_and_defaults_are_the_originals():
    total, unique = 0, object()

    @asc.jit
    def add(n, by=2, *, tag=unique):
        """Adds."""
        nonlocal total
        total += (n - 1).ceildiv(by)
        return tag

    total = 10
    assert (add(7), total, add.__doc__, add.__name__) == (unique, 13, "Adds.", "add")


class Base:
    def scale(self, n):
        return n / 2


@asc.jit
@dataclasses.dataclass
class Tiles(Base):
    length: int

    def __post_init__(self):
        self.__spare = self.length
        self.__spare //= 2

    def scale(self, n):
        return super().scale(n), self.__spare, (n - 1).ceildiv(2)

    @property
    def half(self):
        return (self.length - 1).ceildiv(2)

    @functools.cached_property
    def third(self):
        return (self.length - 1).ceildiv(3)

    @staticmethod
    def static(n):
        return (n - 1).ceildiv(2)

    @classmethod
    def halved(cls, n):
        return cls((n - 1).ceildiv(2))

    class Inner:
        def __call__(self, n):
            return (n - 1).ceildiv(2)


def test_a_marked_class_keeps_super_private_names_and_descriptors():
    tiles = Tiles(7)
    assert tiles.scale(9) == Tiles.scale(tiles, 9) == (4.5, 3, 4)
    assert (tiles.half, tiles.third, Tiles.static(7), Tiles.halved(7), Tiles.Inner()(7)) == (3, 2, 3, Tiles(3), 3)
    assert tiles._Tiles__spare == 3


def test_single_methods_can_be_marked():
    class Some:
        @asc.jit
        def marked(self, n):
            return (n - 1).ceildiv(2)

        @asc.jit
        @staticmethod
        def static(n):
            return (n - 1).ceildiv(2)

        def plain(self, n):
            return n / 2

    assert (Some().marked(7), Some().static(7), Some().plain(7)) == (3, 3, 3.5)


def test_a_function_under_another_decorator_is_rewritten():
    def listed(function):
        @functools.wraps(function)
        def wrapper(*arguments):
            return [function(*arguments)]

        return wrapper

    @asc.jit
    @listed
    def half(n):
        return (n - 1).ceildiv(2)

    assert half(7) == [3]


def test_a_marked_function_within_another_sees_run_time_values():
    @asc.jit
    def outer(n):
        @asc.jit
        def inner():
            return (n - 1).ceildiv(2)

        return inner()

    assert outer(7) == 3


def test_lambdas_that_share_a_line_stay_apart():
    first, second = asc.jit(lambda n: (n - 1).ceildiv(2)), asc.jit(lambda n: (n - 1).ceildiv(3))
    assert (first(7), second(7)) == (3, 2)


@asc.jit
def failing(n):
    half = n // 2
    rest = (
        n
        % 4
    )  # fmt: skip
    return {}[half + rest]


def test_tracebacks_show_the_users_lines_and_no_others():
    with pytest.raises(KeyError) as caught:
        failing(7)
    frames = traceback.extract_tb(caught.tb)
    assert [(each.filename, each.line) for each in frames] == [
        (__file__, "failing(7)"),
        (__file__, "return {}[half + rest]"),
    ]


def test_line_tracing_sees_the_lines_of_the_plain_function():
    def lines(function):
        seen = set()

        def trace(frame, event, argument):
            if event == "line" and frame.f_code.co_name == "failing":
                seen.add((frame.f_code.co_filename, frame.f_lineno))
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        with contextlib.suppress(KeyError):
            function(7)
        sys.settrace(before)
        return seen

    assert lines(failing) == lines(failing.original) != set()


def test_pdb_stops_in_a_running_kernel_and_shows_plain_variables():
    output = io.StringIO()
    debugger = pdb.Pdb(
        stdin=io.StringIO("next\nnext\np sorted(locals()), half\ncontinue\n"), stdout=output, nosigint=True
    )

    @asc.jit
    def kernel(n, stop: asc.ConstExpr):
        stop()
        half = (n - 1).ceildiv(2)
        half += 0
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    before = sys.gettrace()
    kernel[1](7, debugger.set_trace)
    sys.settrace(before)
    assert "-> half = (n - 1).ceildiv(2)" in output.getvalue()
    assert "(['half', 'n', 'stop'], 3)" in output.getvalue()


def test_editing_the_file_does_not_change_a_loaded_kernel(tmp_path):
    path = tmp_path / "edited.py"
    text = "from ascemu import asc\n@asc.jit\ndef part(n):\n    return (n - 1).ceildiv(2)\n"
    before = load(path, text)
    after = load(path, text.replace("(2)", "(3) + 0"))
    assert (before.part(7), after.part(7)) == (3, 2)


class Product:
    def iterate(self):
        left = [False, True, True, True]
        return MatmulIterator(left.pop)


class Database:
    def iterate(self):
        return contextlib.nullcontext("rows")


def test_with_iterate_is_a_loop_and_other_withs_are_not():
    @asc.jit
    def tiles(matmul):
        seen = []
        with matmul.iterate() as i:
            seen.append(i // 2)
        kept = matmul.iterate()
        with kept:
            seen.append("tile")
        with Database().iterate() as value:
            seen.append(value)
        return seen

    assert tiles(Product()) == [0, 0, 1, "tile", "tile", "tile", "rows"]


def test_an_endless_loop_is_stopped_at_its_line():
    @asc.jit
    def spin(n):
        while n > 0:
            n += 1

    with ascemu.Device(limits=ascemu.Limits(loop_iterations=100)), pytest.raises(ascemu.KernelError) as caught:
        on_core(spin, 1)
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.code, diagnostic.locations[0].text) == ("deadlock", "while n > 0:")
