"""Where the repository and the stored samples are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"


def files_of_tests(names):
    """The path of test_NAME.py for each of these names, in whichever folder it lies."""
    return [
        str(path)
        for name in names
        for path in (ROOT / "tests").rglob(f"test_{name}.py")
        if "adapters" not in path.parts
    ]
