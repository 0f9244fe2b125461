import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from support import ROOT


def test_a_wheel_runs_in_an_empty_folder_without_writing_to_its_install_or_home():
    wheel = next(WheelBuilder(str(ROOT)).build(directory="dist", versions=["standard"]))
    site, work = Path("site").absolute(), Path("work")
    zipfile.ZipFile(wheel).extractall(site)
    work.mkdir()
    assert {path.name for path in site.iterdir() if "dist-info" not in path.name} == {"rl"}
    before = set(site.rglob("*"))
    Path("home").touch()  # nothing can be made below a file, even by root
    env = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    env |= {
        "PYTHONPATH": str(site),
        "HOME": str(Path("home").absolute()),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    script = f"import rl.cli; assert rl.__file__.startswith({str(site)!r}); rl.cli.main()"
    for words in "run -m sweep=max_bias agent=q_learning seed=0,1", "analyze":
        subprocess.run(
            [sys.executable, "-c", script, *words.split()], cwd=work, env=env, check=True
        )
    assert "goes left more often" in (work / "reports/max_bias/report.md").read_text()
    assert set(site.rglob("*")) == before
