import io
import re

import ascemu
from ascemu import Report
from tests.report.samples import STORED, run_stream


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_it_says_what_a_user_needs():
    report = run_stream()
    text = str(report)
    assert f"{report.cycles:,} cycles, {report.cycles / 1850:.2f} µs" in text
    assert report.bottleneck.sentence in " ".join(text.split())
    for row in (
        r"AIV MTE2 +copy in",
        r"GM->UB +32 KiB",
        r"AIV +2 of 48",
        r"UB +4 +16 KiB +192 KiB +8%",
        "hit rate of 100%",
    ):
        assert re.search(row, text)


def test_it_gives_the_share_of_cube_peak():
    with ascemu.Device(values=False):
        (report,) = ascemu.kernels.matmul.run(*ascemu.kernels.matmul.input_specs([1024] * 3, "float16")).reports
    peak = 24 * 2 * 16**3  # operations a cycle: each cube core multiplies two 16 by 16 fractals
    share = 2 * 1024**3 / (peak * report.cycles)
    assert re.search(rf"cube +2,147,483,648 +\S+ +{peak * 1.85:,.0f} +{share:.0%}", str(report))


def test_names_are_neither_markup_nor_escape_codes():
    report = Report.load(STORED)
    report.kernel = "[/bold][red]k\x1b[2J"
    assert "[/bold][red]k [2J on 910B1" in str(report)


def test_a_narrow_terminal_gets_colour_and_whole_figures(monkeypatch):
    monkeypatch.setenv("COLUMNS", "72")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    report, screen = Report.load(STORED), Terminal()
    report.show(screen)
    text, colours = re.subn(r"\x1b\[[\d;]*m", "", screen.getvalue())
    assert colours and max(map(len, text.splitlines())) <= 72
    assert all(f"{use.waiting:,.0f}" in text for use in report.profile.pipes.values())


def test_an_ascii_stream():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    Report.load(STORED).show(stream)
    assert b" us " in stream.buffer.getvalue() and b"?" not in stream.buffer.getvalue()
