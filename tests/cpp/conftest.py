import functools
import shutil

import pytest

from ascemu import cpp
from tests.cpp.support import KERNELS


@pytest.fixture(scope="package", params=["clang++", "g++"])
def compiler(request):
    """Runs a test with each compiler."""
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not installed")
    return request.param


@pytest.fixture
def cxx(compiler, monkeypatch):
    monkeypatch.setenv("CXX", compiler)
    return compiler


@functools.cache
def _loaded(compiler, name):
    return cpp.load(KERNELS / name)


@pytest.fixture
def load(cxx):
    """Loads a file of kernels/, once for each compiler."""
    return functools.partial(_loaded, cxx)
