import csv

import pytest

from shelfwise.cli.recommend import recommend
from shelfwise.errors import InputError

EXPORT = '''\
Book Id,Title,Author,ISBN,ISBN13,My Rating,Exclusive Shelf,Private Notes
1,Gate of Crime2,Crimena Castell,"=""""","=""""",5,read,a secret
2,Gate of Crime3,Crimena Dunmore,"=""""","=""""",0,did-not-finish,
3,River of Crime2,Crimena Castell,"=""""","=""""",0,to-read,
4,Gate of Crime4,Somebody Else,"=""""","=""""",4,read,
'''


@pytest.fixture(autouse=True)
def home(library_settings, redis_url, monkeypatch):
    monkeypatch.setenv("SHELFWISE_HOME", str(library_settings.home))
    monkeypatch.setenv("SHELFWISE_REDIS_URL", redis_url)


def test_all_writes_every_readers_list(tmp_path):
    recommend(all_readers=True, n=2, model="item-item", output=tmp_path / "all.csv")
    with (tmp_path / "all.csv").open() as file:
        rows = [(row["reader_id"], row["rank"]) for row in csv.DictReader(file)]
    assert len(rows) == len(set(rows)) == 2 * 900


def test_an_export_gets_a_list_and_hears_what_did_not_match(tmp_path, capsys):
    (export := tmp_path / "goodreads_library_export.csv").write_text(EXPORT)
    recommend(export, n=200)
    listed, told = capsys.readouterr()
    assert "River of Crime2, by Crimena Castell\n     next in The crime cycle Castell" in listed
    assert "Gate of Crime3, by" not in listed
    assert "Gate of Crime2, by" not in listed
    assert "Not matched, line 5: Gate of Crime4, Somebody Else" in told
    assert "secret" not in listed + told


def test_it_needs_readers_or_all():
    with pytest.raises(InputError, match="--all"):
        recommend()


def test_flags_turn_a_default_rule_off(tmp_path, capsys):
    export = tmp_path / "goodreads_library_export.csv"
    export.write_text(EXPORT.replace("Crime2,Crimena Castell", "Crime0,Crimena Abara"))
    recommend(export, n=20)  # Only Abara writes for children.
    assert "Castell" not in capsys.readouterr().out
    recommend(export, n=20, match_audience=False)
    assert "Castell" in capsys.readouterr().out
