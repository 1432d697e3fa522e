import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(tmp_path):
    packages = {file.parent for file in ROOT.glob("*/__init__.py")} - {ROOT / "tests"}
    files = {file for package in packages for file in package.rglob("*") if file.is_file()}
    wanted = {
        file.relative_to(ROOT).as_posix()
        for file in files
        if "__pycache__" not in file.parts and file.name != ".DS_Store"
    }
    assert {".html", ".css", ".js", ".svg", ".md"} <= {Path(name).suffix for name in wanted}

    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted
