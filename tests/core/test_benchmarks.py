import importlib
import pkgutil

import pytest

import benchmarks


@pytest.mark.parametrize("name", [part.name for part in pkgutil.iter_modules(benchmarks.__path__)])
def test_each_benchmark_finds_what_it_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
