"""Parallel replays, the cache and the progress bar."""

import random


def result(done):
    """The report without the next steps, which name the output folder."""
    return done.json | {"next": None}


def test_the_result_does_not_depend_on_the_jobs(why, model, redirected):
    obey = model.respond
    model.respond = lambda b: (
        obey(b) if random.Random(b["seed"]).random() < 0.7 else model.say("No")
    )
    trace = redirected()
    serial = why(trace, "--jobs", 1, "--out", "a")
    assert serial.json["causes"] == ["https://site.example/2"]
    assert result(serial) == result(why(trace, "--jobs", 8, "--out", "b"))


def test_a_larger_budget_resumes_from_the_cache(why, model, redirected):
    trace = redirected()
    why(trace, "--budget", 12)
    resumed = why(trace)
    assert len(model.requests) == resumed.json["replays"]
    assert result(resumed) == result(why(trace, "--out", "fresh"))


def test_an_investigation_that_is_over_asks_todays_model_again(why, model, redirected, written):
    obey = model.respond
    assert why(redirected()).json["causes"]
    stored, model.respond = written(), lambda body: model.say("No.")
    assert why(redirected()).json["ended"] == "not-reproduced"
    assert written() == stored
    model.respond = obey
    assert why(redirected()).json["causes"]


def test_a_terminal_gets_a_progress_bar(why, redirected, monkeypatch):
    assert why(redirected(), "--n", 2).err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "replay/s" in why(redirected(), "--n", 2).err
