import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = "skyslice", "policies", "controller", "emulation", "workbench"


def test_a_wheel_holds_every_file_and_works_away_from_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    wanted = {str(p.relative_to(source)) for n in PACKAGES for p in (source / n).rglob("*.*")}
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert wanted - set(wheel.namelist()) == set()
        wheel.extractall(installed)
    check = [sys.executable, "-m", "workbench", "check", "showcase", "--json"]
    assert json.loads(subprocess.check_output(check, cwd=installed))["satellites"] == 48
