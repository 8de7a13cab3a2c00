import pytest
from shelfwise.services import console


def test_a_large_map_is_the_same_sample_each_time_and_says_so(client, monkeypatch):
    whole = client.get("/v1/console/tag-map").json()
    monkeypatch.setattr(console, "MAP_POINTS", 40)
    sample = client.get("/v1/console/tag-map").json()
    assert (sample["sampled"], sample["total"]) == (40, len(whole["works"]))
    assert sample["works"] == whole["works"][:40]


def test_the_map_holds_the_online_features(client, snapshot):
    work = client.get("/v1/console/tag-map", params={"kind": "places"}).json()["works"][0]
    [online] = snapshot.values("work_tags", [work["work_id"]])
    expected = online["places_x"], online["places_y"]
    assert (work["x"], work["y"]) == pytest.approx(expected, abs=1e-4)


def test_status_names_no_folder_of_the_server(client, sample_source):
    answer = client.get("/v1/console/status")
    assert answer.json()["releases"][0]["sources"] == [sample_source.name]
    assert str(sample_source.parent) not in answer.text


@pytest.mark.parametrize("text", ["", "\0", "Title,Author\nEmma,Jane Austen\n"])
def test_what_is_no_export_is_refused(client, text):
    answer = client.post("/v1/console/export", json={"text": text})
    assert answer.json()["error"]["code"] == "invalid_input"
