from importlib.metadata import version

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
