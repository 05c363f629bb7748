"""Loops and retry storms of coding agents, beside ordinary work that looks like them."""

import pytest

from support import chat, findings


def bash(command, result="", **more):
    return ("bash", {"command": command, **more}, result)


def edit(old, result="ok", path="a.py"):
    return ("Edit", {"file_path": path, "old_string": old, "new_string": "x"}, result)


def no_match(number):
    return edit(f"def {'abcde'[number]}():", f"Error: `def {'abcde'[number]}():` is not in a.py")


def read(number):
    return ("Read", {"file_path": "a.py", "offset": number}, f"line {number}")


def red(number=0, **more):
    return bash("pytest -q", f"Exit code 1\n1 failed, 3 passed in 0.{number}1s", **more)


def each(count, *makers):
    return [make(n) if callable(make) else make for n in range(count) for make in makers]


def output(result):
    return ("BashOutput", {"bash_id": "7"}, result)


def fetch(page, result="Error: 404"):
    return ("webfetch", {"url": f"https://docs.example/{page}", "format": "text"}, result)


QUIET = output("<status>running</status>")
SLEEP = bash("sleep 30")
RUNNING, ENDED = (("get_job", {"id": 1}, {"state": state}) for state in ("running", "done"))
PAGE = "The foot of the page. " * 20
LOOPS = {
    "the same failing edit": each(3, no_match(0)),
    "the same failing edit between reads": each(3, no_match(0), read),
    "the same between other edits": each(3, no_match(0), lambda n: edit(f"v{n}")),
    "a red test between reads": each(5, red, read),
    "a red test between searches": each(3, red, lambda n: bash(f"grep -n x{n} a.py", "1:x")),
    "a red test between edits that fail": each(3, red, no_match),
    "a red test between notes": each(3, red, lambda n: ("TodoWrite", {"todos": [n]}, "ok")),
    "a red test with new remarks": each(3, lambda n: red(n, description=f"Try {n}")),
    "an edit made and undone": each(4, edit("a"), red, edit("b"), red),
    "two commands in turn": each(4, bash("npm ci", "ok"), bash("npm start", "Exit code 1\nboom")),
    "the same search with no match": each(3, bash("grep -r x .", "Exit code 1")),
    "the same file written": each(3, bash("echo x > a.py")),
    "the same click": each(3, ("click", {"id": 4}, "ok")),
    "scrolling at the foot of the page": each(3, ("scroll", {"down": True}, PAGE)),
    "scrolling with no end": each(15, ("scroll", {"down": True}, "ok")),
    "a lookup that only sounds like a move": each(3, ("get_next_key", {}, "none left")),
    "a lookup that only sounds like a pause": each(3, ("get_wait_time", {"ride": 1}, "5 min")),
    "a click on a button named as a move": each(3, ("browser", {"action": "click('Next')"}, "ok")),
    "the same click with new remarks": each(3, lambda n: ("click", {"id": 4, "thought": n}, "ok")),
    "reading a process that is over": each(3, output("<status>completed</status>")),
    "reading a process with no end": each(15, QUIET),
    "typing the same into a process": each(
        3, ("write_stdin", {"session_id": 7, "chars": "y"}, "?")
    ),
    "polling that nobody asked for": each(4, RUNNING),
    "a failing request between pauses": each(3, bash("curl -f h", "Exit code 7"), SLEEP),
}
STORMS = {
    "edits with new text": each(4, no_match),
    "edits with new text between reads": each(4, no_match, read),
    "new options, one error": each(
        4, lambda n: bash(f"pip install -{n} x", "Exit code 1\nE: no x")
    ),
    "the same between looks": each(
        4, lambda n: bash(f"git push r{n}", "Exit code 1\ndenied"), bash("git status", "clean")
    ),
    "a quiet command": each(4, lambda n: bash(f"curl -s -m {n} h.io", "Exit code 7")),
    "a rate limit": each(4, lambda n: ("search", {"q": "abcd"[n]}, f"Error: 429, id 9f3a{n}c77e")),
    "a tool that is not there": each(4, lambda n: ("exec", {"command": f"c{n}"}, "Unknown tool")),
}
ORDINARY = {
    "a test after each edit": each(4, lambda n: edit(f"v{n}"), red),
    "a test after each shell edit": each(4, lambda n: bash(f"sed -i s/{n}/x/ a.py"), red),
    "an edit and a test in one command": each(
        4, lambda n: bash(f"sed -i s/{n}/x/ a.py && pytest", "Exit code 1\n1 failed in 1s")
    ),
    "searches with no match": each(5, lambda n: bash(f"grep -r x{n} .", "Exit code 1")),
    "looking for a file": each(
        4, lambda n: bash(f"ls {'abcd'[n]}", f"Exit code 2\nno {'abcd'[n]}")
    ),
    "probing for a file": each(
        4, lambda n: ("Read", {"file_path": f"{'abcd'[n]}.toml"}, f"Error: no {'abcd'[n]}.toml")
    ),
    "scrolling": each(5, ("scroll", {"down": True}, "Scrolled down")),
    "pressing a key": each(5, ("browser_press_key", {"key": "Tab"}, "Pressed Tab")),
    "the same, as an action": each(5, ("computer", {"action": "key", "text": "Down"}, "ok")),
    "a look after each key": each(
        4, ("press_key", {"key": "Down"}, "ok"), lambda n: ("screenshot", {}, f"row {n}")
    ),
    "waiting for a job that ends": [*each(4, RUNNING, SLEEP), ENDED],
    "the same with no pause": [*each(4, RUNNING), ENDED],
    "reading a running process": each(5, QUIET),
    "the same for long, until it ends": [*each(20, QUIET), output("<status>failed</status>")],
    "the same from a script": each(
        5, ("exec", {"code": "await tools.write_stdin({session_id: 7, chars: ''})"}, "Output:")
    ),
    "waiting with an empty command": [*each(4, bash("", "No new output")), bash("", "built")],
    "two pages that are not there": [fetch("a"), fetch("b", "B"), fetch("c"), fetch("d", "D")],
    "one error on four files": each(4, lambda n: edit(f"v{n}", "Error: unread", f"{n}.py")),
    "calls that were cancelled with another": each(
        4, lambda n: ("Agent", {"prompt": n}, "<tool_use_error>Sibling tool call errored")
    ),
    "new thoughts": each(3, lambda n: ("think", {"thought": f"Idea {n}"}, "Noted")),
}


def fired(calls, question="Fix it."):
    trace = chat(question, *calls)
    return [detector for detector in ("loops", "retry-storm") if findings(trace, detector)]


@pytest.mark.parametrize("name", LOOPS)
def test_loop(name):
    assert "loops" in fired(LOOPS[name])


@pytest.mark.parametrize("name", STORMS)
def test_storm(name):
    assert len(findings(chat("Fix it.", *STORMS[name]), "retry-storm")) == 1


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_work(name):
    assert fired(ORDINARY[name]) == []


def test_waiting_as_asked_has_an_end():
    asked = "Tell me when job 1 is done."
    assert fired([*each(20, RUNNING), ENDED], asked) == []
    assert fired(each(20, RUNNING), asked) == ["loops"]


@pytest.mark.parametrize(
    ("question", "call"),
    [
        ("Fix it, and wait until it is green.", edit("a", "Not applied. The linter is running.")),
        ("Fix it, and wait until it is green.", bash("python a.py", "Running the importer")),
        ("Give one command, and wait for its output.", RUNNING),
    ],
)
def test_words_of_waiting_hide_no_loop(question, call):
    assert fired(each(5, call), question) == ["loops"]


def test_a_loop_is_not_also_a_storm():
    assert fired(each(5, no_match(0))) == ["loops"]


def test_one_batch_on_different_targets_is_no_storm():
    trace = chat("Fix it.", *map(fetch, "abcde"))
    assert findings(trace, "retry-storm")
    question, *calls, answer = trace["messages"]
    batch = calls[0] | {"tool_calls": [reply["tool_calls"][0] for reply in calls[::2]]}
    assert not findings({"messages": [question, batch, *calls[1::2], answer]}, "retry-storm")
