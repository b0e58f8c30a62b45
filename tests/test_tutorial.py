"""The tutorial's steps, as its reader takes them."""

import json
import re
from pathlib import Path

import pytest

from tests.cli.commands import command  # noqa: F401

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text("utf-8")
SOURCE = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
RUN, TUNE = re.findall(r"```sh\nascemu (.*?)\n```", PAGE)


@pytest.fixture
def run(command):  # noqa: F811
    def save_and_run(line, source=SOURCE):
        Path("square.py").write_text(source)
        return command(line)

    return save_and_run


def test_the_report_says_what_the_page_says(run):
    status, out, _ = run(RUN)
    assert status == 0
    first_copy = SOURCE[: SOURCE.index("asc.data_copy")].count("\n") + 1
    for words in ("Bound by MTE2", f"square.py:{first_copy}", "4 of 48", "idle-cores"):
        assert words in out


def test_the_broken_kernel_gives_the_quoted_race(run):
    status, _, err = run(RUN, re.sub(r".*loads\.(enque|deque).*\n", "", SOURCE))
    assert status == 1
    assert re.search(r"```text\n(.*?)\n```", PAGE, re.DOTALL)[1].replace("\n", " ") in err


def test_the_sweep_has_the_pages_winner(run):
    candidates = json.loads(run(f"{TUNE} --json -").out)["candidates"]
    by_params = {" ".join(f"{name}={value}" for name, value in each["params"].items()): each for each in candidates}
    winner = re.search(r"The winner is `(.*?)`", PAGE)[1]
    assert by_params[winner]["rank"] == 1
    assert by_params["cores=4 tile=512 buffers=1"]["cycles"] > 10 * by_params[winner]["cycles"]
    assert {each["status"] for each in candidates if each["params"]["tile"] == 32768} == {"capacity"}
