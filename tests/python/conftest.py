"""Makes `import aotc` find the package that `make python-package` lays out beside the compiler."""

import sys

import pytest

from tests.support import AOTC

sys.path.insert(0, str(AOTC.parent / "python"))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AOTC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(AOTC.parent / "python"))
