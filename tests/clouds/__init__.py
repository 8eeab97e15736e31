"""The test clouds. Each NAME.py here with a line "CLOUD = SomeClass" is one; see base.py."""
import importlib
import pathlib
import re


def names():
    files = pathlib.Path(__file__).parent.glob("*.py")
    return sorted(path.stem for path in files if re.search(r"^CLOUD = ", path.read_text(), re.MULTILINE))


def find(name):
    return importlib.import_module(f"{__name__}.{name}").CLOUD
