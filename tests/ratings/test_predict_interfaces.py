import io

import pandas as pd
import pytest
from typer.testing import CliRunner

from running import command, write_rows
from shelfwise.cli import app

ROUTE = "/v1/ratings/predict"


@pytest.fixture
def run_predict(planted_snapshot, redis_url, tmp_path):
    def run_predict(rows):
        rows.to_csv(tmp_path / "in.csv", index=False)
        environment = {
            "SHELFWISE_HOME": str(planted_snapshot.settings.home),
            "SHELFWISE_REDIS_URL": redis_url,
        }
        arguments = ["predict", str(tmp_path / "in.csv"), "-o", str(tmp_path / "out.csv")]
        CliRunner().invoke(app, arguments, env=environment, catch_exceptions=False)
        return pd.read_csv(tmp_path / "out.csv")

    return run_predict


def test_the_command_writes_what_the_api_answers(
    planted_snapshot, predict, run_predict, planted_books
):
    books = planted_books[1190:1210]
    cli_rows = run_predict(books[books.columns[::-1]]).dropna(axis="columns", how="all")
    api_rows = pd.DataFrame(predict(planted_snapshot, books)).fillna({"work_id": float("nan")})
    pd.testing.assert_frame_equal(cli_rows, api_rows.dropna(axis="columns", how="all"))


def test_the_command_predicts_for_readers(planted_snapshot, predict, run_predict):
    pairs = pd.DataFrame({"reader_id": ["r1", "who", "r2"], "book_id": ["b900", "b7", "nope"]})
    cli_rows = run_predict(pairs)
    assert cli_rows[["reader_id", "book_id"]].equals(pairs)
    for row in cli_rows[:2].itertuples():
        [answer] = predict(planted_snapshot, [{"book_id": row.book_id}], reader_id=row.reader_id)
        assert row.predicted_rating == answer["predicted_rating"]
    assert pd.isna(cli_rows.predicted_rating[2])


def test_the_route_answers_for_ids_and_descriptions(client):
    books = [{"book_id": "dune"}, {"book_id": 42, "title": 1984, "year": "1949-06-08"}]
    answer = client.post(ROUTE, json={"books": books}).json()
    assert answer["release"]
    assert [row["book_id"] for row in answer["predictions"]] == ["dune", "42"]
    assert all(r["low"] <= r["predicted_rating"] <= r["high"] for r in answer["predictions"])


@pytest.mark.parametrize(
    ("books", "field"),
    [([], "books"), ([{"titel": "Emma"}], "titel"), ([{"title": "Emma", "pages": -1}], "pages")],
)
def test_the_route_names_a_bad_field(client, books, field):
    answer = client.post(ROUTE, json={"books": books})
    assert answer.status_code == 400
    assert field in answer.json()["error"]["message"]


@pytest.mark.parametrize(
    ("book", "fields"),
    [
        ({"book_id": "dune"}, {"known_author": True}),
        ({"authors": "Le Guin, Ursula"}, {"known_author": True}),
        (
            {"authors": "Ursula Le Gwin"},
            {"known_author": False, "did_you_mean": "Ursula K. Le Guin"},
        ),
        ({"authors": "JRR Tolkein"}, {"known_author": False, "did_you_mean": "J.R.R. Tolkien"}),
        ({"authors": "Ottoline Farthing"}, {"known_author": False, "did_you_mean": None}),
        ({"title": "The Last Tide"}, {"known_author": False}),
    ],
)
@pytest.mark.parametrize("reader_id", [None, "nobody"])
def test_a_prediction_says_whether_its_author_is_known(snapshot, predict, book, fields, reader_id):
    [answer] = predict(snapshot, [book], reader_id=reader_id)
    assert {k: answer[k] for k in ("known_author", "did_you_mean") if k in answer} == fields


def test_the_command_suggests_the_near_spelling(sample_settings, tmp_path):
    rows = [{"title": "Tide", "authors": name} for name in ("Jane Austen", "Jane Austin")]
    result = command(sample_settings, "predict", write_rows(tmp_path / "in.csv", rows))
    written = pd.read_csv(io.StringIO(result.stdout)).fillna("")
    assert written.known_author.tolist() == [True, False]
    assert written.did_you_mean.tolist() == ["", "Jane Austen"]
