"""The commands of the docs' step-by-step pages, exactly as printed, on an installed wheel."""

import os
import re
import subprocess

import pytest

from running import ROOT, UV, free_port, libraries_environment, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    venv = libraries_environment(folder / "venv")
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    run(UV, "pip", "install", "--no-deps", "--python", venv, *folder.glob("*.whl"))
    return venv


def run_page(name, venv, folder):
    """The standard output of a page's shell blocks."""
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / name).read_text(), re.S))
    variables = {"PATH": f"{venv}/bin:{os.environ['PATH']}", "PORT": str(free_port())}
    done = subprocess.run(
        ["bash", "-ec", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{script}"],
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done.stdout


def test_the_page_that_adds_als(venv, tmp_path):
    output = run_page("own-model.md", venv, tmp_path)

    assert len((tmp_path / "als.py").read_text().splitlines()) < 40
    assert re.search(r"\b6 passed", output)
    ndcg = dict(re.findall(r"^ *(als|popular) +(0\.\d+)", output, re.M))
    assert float(ndcg["als"]) > float(ndcg["popular"])
    assert len(re.findall(r"^\d +\S.* als$", output, re.M)) == 3


def test_the_tutorial(venv, tmp_path):
    output = run_page("tutorial.md", venv, tmp_path)

    assert float(re.search(r"R2 on the latest fifth: (\S+)", output)[1]) > 0
    tables, answer = output.split('{"predictions"')
    assert re.search(r"everything +0\.\d+.*\n +book_rating +0\.\d+", tables)
    assert "ranker,work_readership" in tables
    assert "book_price:price" in answer
    assert "work_readership:reader_activity" in answer
