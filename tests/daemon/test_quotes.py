from tests.harness import NEVER_END, STORY, user


def test_what_was_learned_survives_a_restart_without_the_prompt(home):
    question = "Please look at the list below. " * 5 + "Is Zanzibar on it?"
    home.start()
    before = home.api.post("/v1/estimate", {"messages": [user(question)]})
    for _ in range(3):
        home.chat(question, max_tokens=200, logit_bias={"2": 100})  # which ends it at once
    home.chat(STORY, logit_bias=NEVER_END)
    learned = home.api.post("/v1/estimate", {"messages": [user(question)]})
    home.stop()
    home.start()
    again = home.api.post("/v1/estimate", {"messages": [user(question)]})

    assert again["reply_tokens"] == learned["reply_tokens"]
    assert again["reply_tokens"]["typical"] < before["reply_tokens"]["typical"] / 10
    assert again["time_source"] == "measured"
    assert [(row["tokens"], row["cut"]) for row in home.rows("lengths")] == [(1, 0)] * 3 + [(8, 1)]
    assert "anzibar" not in str([home.rows("lengths"), home.rows("requests")])
