import pytest
from shelfwise.services import console


def test_a_large_tag_map_is_sampled_deterministically(client, monkeypatch):
    full = client.get("/v1/console/tag-map").json()
    monkeypatch.setattr(console, "MAP_POINTS", 40)
    sample = client.get("/v1/console/tag-map").json()
    assert (sample["sampled"], sample["total"]) == (40, len(full["works"]))
    assert sample["works"] == full["works"][:40]


def test_tag_map_coordinates_equal_the_online_features(client, snapshot):
    work = client.get("/v1/console/tag-map", params={"kind": "places"}).json()["works"][0]
    [online] = snapshot.values("work_tags", [work["work_id"]])
    expected = online["places_x"], online["places_y"]
    assert (work["x"], work["y"]) == pytest.approx(expected, abs=1e-4)


def test_status_does_not_expose_server_paths(client, sample_source):
    response = client.get("/v1/console/status")
    assert response.json()["releases"][0]["sources"] == [sample_source.name]
    assert str(sample_source.parent) not in response.text


@pytest.mark.parametrize("text", ["", "\0", "Title,Author\nEmma,Jane Austen\n"])
def test_an_invalid_export_is_rejected(client, text):
    response = client.post("/v1/console/export", json={"text": text})
    assert response.json()["error"]["code"] == "invalid_input"
