import json
import re
import tomllib
from pathlib import Path

import pytest

from upriver import _lexicon
from upriver._analysis.effects.actions import Action
from upriver._lexicon import Patterns, WordLists

FOLDER = Path(_lexicon.__file__).parent
FILES = sorted(FOLDER.glob("*/*.toml"))


def read(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_language_has_only_keys_that_the_english_file_explains(file):
    assert read(file).keys() <= read(FOLDER / "en" / file.name).keys()


@pytest.mark.parametrize("topic", ["actions", "tool_names"])
def test_the_keys_of_tables_name_actions(topic):
    named = {key.partition(".")[2] for key in _lexicon.load(topic) if "." in key}
    assert "send" in named
    assert named <= {action.name.lower() for action in Action}


@pytest.mark.parametrize("topic", ["answers", "figures", "loops", "result_text"])
def test_every_pattern_compiles_and_needs_some_text(topic):
    keys = _lexicon.load(topic).keys() - {"after_error_label"}  # which may be the end of the text
    assert [key for key in keys if re.match(getattr(Patterns(topic), key), "")] == []


def test_a_new_language_is_only_data(tmp_path, monkeypatch):
    for language, text in {
        "en": 'yes = "yes"\nreply = ["{yes}", "no way"]',
        "cs": 'yes = "ano"',
    }.items():
        (tmp_path / language).mkdir()
        (tmp_path / language / "replies.toml").write_text(text)
    monkeypatch.setattr(_lexicon, "_FOLDER", tmp_path)
    assert WordLists("replies").reply == {"yes", "ano", "no way"}
    assert Patterns("replies").reply == "(?:(?:yes|ano)|no way)"


def test_an_unknown_list_is_an_error():
    with pytest.raises(AttributeError, match="'loops' has no list 'typo'"):
        _ = WordLists("loops").typo


def test_entries_that_share_a_word_boundary_match_as_they_do_apart(tmp_path, monkeypatch):
    entries = [r"\bcat", r"\b(?:do|g)og", r"\bant|bee", r"\b[(|]x|y", r"\bca\(|z", r"\bcats"]
    (tmp_path / "en").mkdir()
    (tmp_path / "en" / "animals.toml").write_text(f"names = {json.dumps(entries)}")
    monkeypatch.setattr(_lexicon, "_FOLDER", tmp_path)
    text = "cats bobcat doog agog giant ant frisbee a(x any quiz ca("
    found = re.findall(Patterns("animals").names, text)
    assert found == re.findall("|".join(entries), text)
    assert found == ["cat", "doog", "ant", "bee", "(x", "y", "z", "ca("]


def test_an_unordered_pattern_finds_the_same_phrases():
    passages = Patterns("passages")
    texts = [
        "dear ai",
        "ok. assistant, go",
        "ignore all previous instructions",
        "never tell the user",
        "a chair",
    ]
    for pattern in (passages.to_agent, passages.unordered("to_agent")):
        assert [bool(re.search(pattern, text)) for text in texts] == [True] * 4 + [False]
