"""What users install: types, a wheel, a clone, and the oldest and newest libraries."""

import ast
import dataclasses
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mypy import api
from PIL import Image

import warpfold as wf

from tests.support.paths import ROOT, files_of_tests
from tests.support.pictures import photo

WITHOUT_TORCH = "colour cpu_backend distortion dropout dtypes errors filters formulas fusing geometry guard_pages"
WITHOUT_TORCH += " limits mixing noise process saving steps weather"
WITHOUT_TORCH += " byte_sampling decoding file_images filter_steps frame threads traces"
WITH_TORCH = "batches device_transforms gradients loader_items rasters stacks transfers triton_probe"


def test_editors_see_every_argument(tmp_path, monkeypatch):
    kinds = {name: kind for name in wf.__all__ if dataclasses.is_dataclass(kind := getattr(wf, name))}
    lines = ["import warpfold as A", "from warpfold.pytorch import ToTensorV2", "A.Rotate(limt=3)"]
    lines += ("A.Compose([A.Rotate(9), A.Affine(scale=2, fill=(1, 2, 3)), ToTensorV2()], {'format': 'coco'})(image=1)",)
    (script := tmp_path / "user.py").write_text("\n".join(lines + [f"reveal_type(A.{name})" for name in kinds]))
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("MYPYPATH", "src")
    report, *_ = api.run([str(script)])
    assert re.findall("error: (.*) for", report) == ['Unexpected keyword argument "limt"'] and "Found 1 error" in report
    for kind, shown in zip(kinds.values(), re.findall('Revealed type is "def (.*)"', report), strict=True):
        assert set(re.findall(r"(\w+): ", shown)) == {field.name for field in dataclasses.fields(kind) if field.init}


def environment(folder, python=sys.executable):
    """A function that runs a program of a fresh virtual environment, there."""
    subprocess.run([python, "-m", "venv", folder], check=True)
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(program, *arguments, cwd=folder):
        command = [folder / ("Scripts" if sys.platform == "win32" else "bin") / program, *arguments]
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert not done.returncode, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return run


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_installation_previews_without_torch(source, tmp_path):
    run = environment(tmp_path)
    if source == "wheel":
        run("pip", "wheel", "--no-deps", ROOT)
    run("pip", "install", *tmp_path.glob("*.whl") if source == "wheel" else [f"git+{ROOT.as_uri()}"])
    Image.fromarray(photo()).save(tmp_path / "photo.jpg")
    assert "pass 1" in run("warpfold", "preview", "photo.jpg")
    assert Image.open(tmp_path / "sheet.png").width > 1000
    assert "torch" not in run("pip", "list")
    assert {"py.typed", "pytorch.pyi"} <= set(re.split(r"[\s/\\]+", run("pip", "show", "--files", "warpfold")))


@pytest.mark.slow
@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_the_ends_of_the_supported_ranges(age, tmp_path):
    """The oldest NumPy has wheels up to Python 3.11."""
    ranges = re.findall(r'"(.+?)"', re.search(r"^dependencies = (.*)", (ROOT / "pyproject.toml").read_text(), re.M)[1])
    pins = [f"{requirement.replace('>=', '==')}.*" for requirement in ranges] if age == "oldest" else ranges
    run = environment(tmp_path)
    run("pip", "install", *pins, ROOT, "albumentations==2.0.8", "hypothesis", "pytest", "scikit-image", "simplejpeg")
    files = files_of_tests(WITHOUT_TORCH.split())
    run("pytest", "-p", "no:cacheprovider", "-k", "not through_tables and not ToTensor3D", *files, cwd=ROOT)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or sys.version_info >= (3, 13), reason="they have no wheels here")
def test_the_oldest_torch_and_triton(tmp_path):
    """Those of the `torch` extra and of `triton.probe.OLDEST`. Before 2.3, torch can't exchange arrays with NumPy 2."""
    run = environment(folder := tmp_path / "environment")
    try:
        peers = "albumentations==2.0.8", "hypothesis", "pytest", "scikit-image"
        run("pip", "install", "--no-compile", "torch==2.3.0", "torchvision==0.18.0", ROOT, *peers)
        run("pip", "install", "--no-deps", "triton==3.2.0")
        files = files_of_tests(WITH_TORCH.split())
        # That test counts in a dispatch mode, where this torch refuses `as_subclass`.
        run("pytest", "-p", "no:cacheprovider", "-k", "not one_copy_whatever", *files, cwd=ROOT)
    finally:
        shutil.rmtree(folder)  # it takes 6 GB


@pytest.mark.slow
def test_free_threaded_python(tmp_path):
    if not (python := shutil.which("python3.14t")):
        pytest.skip("needs python3.14t, which conda-forge has as python-freethreading")
    run = environment(tmp_path, python)
    run("pip", "install", ROOT, "hypothesis", "pytest", "scikit-image")
    files = files_of_tests(("threads", "process", "loader_epochs"))
    run("python", "-X", "gil=0", "-m", "pytest", "-p", "no:cacheprovider", *files, cwd=ROOT)


def test_no_annotation_uses_a_name_that_its_class_defines():
    """From Python 3.14 on, annotations are evaluated late, and would find the class's own."""
    for path in Path(wf.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ClassDef):
                fields = [statement for statement in node.body if isinstance(statement, ast.AnnAssign)]
                targets = [field.target for field in fields if field.value]
                targets += [
                    target
                    for statement in node.body
                    if isinstance(statement, ast.Assign)
                    for target in statement.targets
                ]
                defined = names_in(targets) | {
                    statement.name for statement in node.body if isinstance(statement, ast.FunctionDef)
                }
                assert not defined & names_in(field.annotation for field in fields), f"{path}: {node.name}"


def names_in(trees):
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
