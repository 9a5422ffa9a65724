"""The dashboard's limit on posts, over HTTP. The machine must manage 100 requests a second."""

from support.dashboard import Server, report

LIMIT = 6000


def test_a_token_that_posts_too_often_is_told_when_to_come_back(tmp_path):
    with Server("--data", tmp_path / "data") as server:
        looping, other = server.project("looping"), server.project("other")
        assert {looping.send(b"{}").status for _ in range(LIMIT)} == {400}
        refused = looping.send(report(1))
        assert refused.status == 429 and f"{LIMIT} posts a minute" in refused.json["error"]
        assert 1 <= int(refused.headers["Retry-After"]) <= 60
        other.post(report(1))
        assert looping.get("overview")["series"] == []
