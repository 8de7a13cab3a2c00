"""The operator's commands."""

import re
import tomllib

from running import build, copy_of, free_port, shelfwise
from shelfwise.home.folder import Home
from shelfwise.settings import Settings


def test_init_writes_every_default_as_a_comment_and_overwrites_nothing(
    sample_settings, tmp_path, monkeypatch
):
    monkeypatch.delenv("SHELFWISE_TEXT__MODEL")
    shelfwise(sample_settings, "init", tmp_path)
    text = (tmp_path / "shelfwise.toml").read_text()
    uncommented = tomllib.loads(re.sub(r"(?m)^# (\w+ = .+)$", r"\1", text))

    assert uncommented.pop("feature_repo") == "feature_repo"
    assert uncommented["serving"]["workers"] == 1
    assert Settings(**uncommented) == Settings()
    assert (tmp_path / "feature_repo/entities.py").exists()
    assert "exists already" in shelfwise(sample_settings, "init", tmp_path, check=False).stderr


def test_doctor_passes_a_healthy_installation_and_names_each_fix(sample_settings, tmp_path):
    assert "FAULT" not in shelfwise(sample_settings, "doctor").stdout

    closed_port_url = f"redis://:hush@127.0.0.1:{free_port()}"
    misconfigured = copy_of(
        sample_settings, tmp_path / "home", redis_url=closed_port_url, api_key="k", admin_key="k"
    )
    result = shelfwise(misconfigured, "doctor", check=False)

    assert result.returncode == 1
    store, keys = (line for line in result.stdout.splitlines() if line.startswith("FAULT"))
    assert "SHELFWISE_REDIS_URL" in store
    assert "its own value" in keys
    assert "hush" not in result.stdout


def test_releases_shows_what_is_kept_and_which_is_current(sample_settings, sample_source, tmp_path):
    settings = copy_of(sample_settings, tmp_path / "home")
    first, second = Home(settings.home).current(), build(settings, train=False)
    shelfwise(settings, "rollback")

    listing = shelfwise(settings, "releases").stdout

    assert re.findall(r"(?m)^\S.*", listing) == [second.name, f"{first.name} (current)"]
    for expected in (str(sample_source), "333 books", "book_rmse"):
        assert listing.count(f" {expected}") >= 2
