import pytest

from databases import running_postgresql
from running import build, copy_of, eventually, served
from shelfwise.store.private_redis import private_redis, redis_program


@pytest.mark.slow
def test_replicas_on_a_read_only_home_share_feedback_and_releases(
    sample_settings, tmp_path, read_only
):
    def recommend(server):
        return server.client.post("/v1/recommendations", json={"reader_id": "newcomer"}).json()

    with private_redis(redis_program()) as redis, running_postgresql() as database:
        settings = copy_of(
            sample_settings,
            tmp_path / "home",
            redis_url=redis,
            database_url=database.url.render_as_string(hide_password=False),
        )
        replica = settings.model_copy(update={"home": read_only / "home"})
        with served(replica) as first, served(replica, "--service", "recommendations") as second:
            event = {"reader_id": "newcomer", "book_id": "dune", "rating": 5}
            first.client.post("/v1/feedback", json={"events": [event]}).raise_for_status()
            assert recommend(second) == recommend(first)
            assert recommend(second)["fallback"] is None
            assert second.client.get("/v1/search?q=tolkein").json()["did_you_mean"] == "tolkien"

            release = build(settings, train=False)

            eventually(
                lambda: recommend(first)["release"] == recommend(second)["release"] == release.name
            )
