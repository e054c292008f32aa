import ast
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

import pytest

import wassprop


@pytest.mark.parametrize("name", [name for name in wassprop.__all__ if name != "__version__"])
def test_each_public_name_is_what_it_says(name):
    assert getattr(wassprop, name).__name__ == name
    assert name in dir(wassprop)


def test_other_names_are_absent():
    assert not hasattr(wassprop, "reconstructor")


def test_the_version_is_the_installed_one():
    assert wassprop.__version__ == version("wassprop")


def test_no_two_public_classes_share_a_name():
    package, files = Path(wassprop.__file__).parent, defaultdict(list)
    for path in package.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                files[node.name].append(path.relative_to(package).as_posix())
    assert "WasspropError" in files
    assert {name: found for name, found in files.items() if len(found) > 1} == {}
