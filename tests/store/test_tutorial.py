"""The tutorial's commands, exactly as printed, on an installed wheel."""

import os
import re
import site
import subprocess
import sys
from pathlib import Path

import pytest

from running import free_port

ROOT = Path(__file__).parents[2]
UV = ROOT / "scripts/uv"


@pytest.mark.slow
def test_the_tutorial_runs_from_a_wheel(tmp_path):
    venv, work = tmp_path / "venv", tmp_path / "work"
    subprocess.run([UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    subprocess.run([UV, "venv", "--python", sys.executable, venv], check=True)
    install = [UV, "pip", "install", "--no-deps", "--python", venv, *tmp_path.glob("*.whl")]
    subprocess.run(install, check=True)
    # The libraries are borrowed from this environment; its editable Shelfwise is not.
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    script = "\n".join(
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    )
    variables = {"PATH": f"{venv}/bin:{os.environ['PATH']}", "PORT": str(free_port())}
    work.mkdir()

    done = subprocess.run(
        ["bash", "-ec", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"],
        cwd=work,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr[-4000:]
    assert float(re.search(r"R2 on the latest fifth: (\S+)", done.stdout)[1]) > 0
    tables, answer = done.stdout.split('{"predictions"')
    assert re.search(r"everything +0\.\d+.*\n +book_rating +0\.\d+", tables)
    assert "ranker,work_readership" in tables
    assert "book_price:price" in answer
    assert "work_readership:appetite" in answer
