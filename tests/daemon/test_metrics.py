from contextlib import closing

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from demur.daemon.http.metrics import exposition
from demur.keys import stored_key
from demur.ledger.store import Ledger
from demur.ledger.tally import Tally


def samples(text, name):
    found = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return [(sample.labels, sample.value) for sample in found if sample.name == f"demur_{name}"]


def test_a_request_is_counted_once_however_often_it_is_scraped(scripted):
    scripted.chat("Hi")
    for _ in range(2):
        text = scripted.http.get("/metrics").text
        assert samples(text, "requests_total") == [({"model": "mine", "outcome": "stop"}, 1)]
    assert ({"model": "mine", "kind": "prompt"}, 100) in samples(text, "tokens_total")
    assert samples(text, "open_questions") == [({}, 0)]


def test_on_the_port_it_takes_the_token_and_not_an_agents_key(scripted):
    launch = {"client": "agent", "folder": "/"}
    with closing(scripted.api.events("/v1/sessions", launch)) as session:
        held = next(session)

        def scrape(key):
            headers = {"Authorization": f"Bearer {key}"}
            return httpx2.get(f"{held['url']}/metrics", headers=headers, trust_env=False)

        keys = "wrong", held["key"], stored_key(scripted.paths.token)
        assert [scrape(key).status_code for key in keys] == [401, 403, 200]


def test_a_name_stays_inside_its_label_and_an_unknown_reading_has_no_sample(scripted):
    name = 'a"} 1\ndemur_paused{x="\\'
    card = {"name": name, "uuid": "GPU-1", "vram_used_bytes": 5, "vram_total_bytes": 9}
    status = scripted.status() | {"gpus": [card | {"power_w": None}]}
    text = exposition(status, {"engine_seconds": {(name,): 2}}).decode()
    assert samples(text, "engine_seconds_total") == [({"model": name}, 2)]
    assert samples(text, "gpu_memory_used_bytes") == [({"name": name, "uuid": "GPU-1"}, 5)]
    assert samples(text, "gpu_power_watts") == []
    assert samples(text, "paused") == [({}, 0)]


def test_a_request_that_ends_after_later_ones_is_counted_when_it_ends(tmp_path):
    ended = {"model": "m", "outcome": "stop", "watt_hours": 1, "power_source": "measured"}
    with closing(Ledger(path := tmp_path / "demur.db")) as ledger:
        tally = Tally(path)
        ledger.put("requests", {"id": 1, "model": "m"})
        ledger.put("requests", ended | {"id": 2, "power_source": "assumed"})
        assert tally.update()["requests"] == {("m", "stop"): 1}
        ledger.put("requests", ended | {"id": 1})
        ledger.put("verdicts", {"kind": "stop", "reason": "no_progress", "enforced": True})
        totals = tally.update()
        assert totals["energy_joules"] == {("m", "assumed"): 3600, ("m", "measured"): 3600}
        assert totals["verdicts"] == {("stop", "no_progress"): 1}
        assert tally.update() == totals == Tally(path).update()
