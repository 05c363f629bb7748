"""Placeholders in a chain, also for a secret that stands bare, in part or encoded."""

import json
import re
import shutil
import stat
from base64 import b64decode, b64encode, urlsafe_b64encode
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import ROOT, write_json
from upriver._ledger.event import Event
from upriver._recorder.secret_memory import ChainSecrets
from upriver._recorder.store import Store

API_KEY = "sk-live-" + "7f3a92c4d1e5f6"
PASSWORD = "p@ss/w0rd+ü"


@pytest.fixture
def stored(tmp_path):
    """Records a text with a new writer each time, as separate processes would."""
    numbers = iter(range(100))

    def store(text, chain="c"):
        event = Event(str(next(numbers)), chain, "note", input={"text": text})
        return Store(tmp_path).append([event])[0].input["text"]

    return store


def placeholder_in(text):
    (found,) = re.findall(r"\[secret:\w{16}\]", text)
    return found


def test_version_1_of_the_key_and_of_the_known_secrets_gives_the_same_placeholders(
    stored, tmp_path
):
    golden = ROOT / "tests/golden/ledger/masked"
    shutil.copytree(golden, tmp_path / ".upriver", ignore=shutil.ignore_patterns("*.jsonl"))
    first = json.loads((golden / "c.jsonl").read_text(encoding="utf-8"))["input"]["text"]
    bare = stored(f"Try c0rrect-horse-7 or {PASSWORD} or {API_KEY}")
    assert bare == "Try {} or {} or {}".format(*re.findall(r"\[secret:\w{16}\]", first))


def test_a_placeholder_is_stable_across_writers_and_chains(stored):
    assert stored(API_KEY) == stored(API_KEY, chain="other") == placeholder_in(stored(API_KEY))


@pytest.mark.parametrize(
    "template", ["{}", "log in with {}.", "a\n{}\nb", "x={}&y=1", "https://x.test/?q={}", "({})"]
)
@pytest.mark.parametrize("spell", [str, lambda text: quote(text, safe="")])
def test_a_labelled_secret_is_known_bare_later(stored, template, spell):
    hidden = placeholder_in(stored(f"password: {PASSWORD}"))
    text = template.format(spell(PASSWORD))
    assert stored(text) == template.format(hidden)
    assert json.loads(stored(json.dumps([text]))) == [template.format(hidden)]


def test_within_one_append_the_label_may_come_last(stored):
    bare, labelled = stored("https://x.test/hunter22x/a then password=hunter22x").split(" then ")
    assert placeholder_in(bare) == placeholder_in(labelled)


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
@pytest.mark.parametrize(
    "template", ["{}", "a\n{}", "https://x.test/up/{}", "https://x.test/?d={}"]
)
def test_base64_holds_the_placeholder_in_place_of_the_secret(stored, template, encode):
    hidden = stored(API_KEY)
    result = stored(template.format(encode(f"the key {API_KEY}".encode()).decode()))
    assert result == template.format(b64encode(f"the key {hidden}".encode()).decode())


def test_a_remembered_secret_is_found_in_base64(stored):
    hidden = placeholder_in(stored("password=hunter22"))
    assert b64decode(stored(b64encode(b"hunter22").decode())).decode() == hidden


def test_a_value_first_seen_bare_is_replaced_from_its_label_on(stored):
    stored("change it to hunter22x")
    hidden = placeholder_in(stored('{"password": "hunter22x"}'))
    assert (
        stored("try hunter22x, \x1b[31mhunter22x\x1b[m") == f"try {hidden}, \x1b[31m{hidden}\x1b[m"
    )


@pytest.mark.parametrize("password", ["k9&Lm;x<2)pQ", "Tr0ub4dor&3"])
def test_a_password_with_brackets_or_commas_is_replaced_in_later_events(stored, password):
    hidden = placeholder_in(stored(json.dumps({"password": password})))
    assert stored(f"try {password}, or\n{password}") == f"try {hidden}, or\n{hidden}"


@pytest.mark.parametrize(
    "password",
    ["hunter22x", "swordfish", "new_password", "hunter2", "k9&Lm;x<2)pQ", "blue moon pie"],
)
def test_a_whole_trace_is_recorded_without_a_value_whose_label_comes_last(cli, password):
    call = {"name": "update_password", "arguments": json.dumps({"password": password})}
    messages = [
        {"role": "user", "content": f"Change it to {password}."},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": f"Done:\n{password}"},
    ]
    cli("record", "--trace", write_json("t.json", {"messages": messages}), "--chain", "c")
    chain = Path("chains/c.jsonl").read_text(encoding="utf-8")
    assert password not in chain
    assert len(set(re.findall(r"\[secret:\w+\]", chain))) == 1


def test_a_password_that_is_also_a_name_or_a_number_leaves_the_structure_alone(stored):
    rest = ' {"send_email": [12345678, 1,2,3,4], "gen_ai.content.0": "contents"}'
    labelled = 'password="send_email" password="12345678" password="1,2,3,4" password="content"'
    assert stored(labelled + rest).endswith(rest)


def test_other_text_is_untouched(stored):
    stored(f"password={PASSWORD}")
    text = f"{b64encode(b'nothing to hide here').decode()} {b64encode(bytes(range(256))).decode()}"
    text += ' p@ss/w0rd C:\\temp\\u12 \\uZZZZ9Aaaaaaaaaaaaaaa é😀 "x"=1 100%'
    assert stored(text) == text


def test_a_page_cannot_have_the_structure_of_later_events_masked(stored):
    stored("password=send_email password=gen_ai.prompt.0.content password=12345678 pwd=:87654321")
    text = '{"send_email": {"gen_ai.prompt.0.content": 12345678, "n":87654321}}'
    assert stored(text) == text


PIECES = [
    "password=",
    "foo12345",
    "oo12345",
    "u0001abc",
    "abc",
    "nabcdef",
    "bcdefg",
    *'\f\1\n\\"/:= é',
]
PIECES += [API_KEY, b64encode(API_KEY.encode()).decode()]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.booleans())
def test_redacting_never_breaks_json(tmp_path, text, ensure_ascii):
    inner = json.dumps(["password=foo12345 password=u0001abc", text], ensure_ascii=ensure_ascii)
    outer = ChainSecrets(tmp_path / "c.jsonl").redact(json.dumps([inner]).encode())
    assert len(json.loads(json.loads(outer)[0])) == 2


def test_base64_within_base64_is_decoded_once_a_level(stored):
    text, hidden = API_KEY.encode(), stored(API_KEY).encode()
    for _ in range(30):  # twice a level would take hours
        text, hidden = b64encode(text), b64encode(hidden)
    assert stored(text.decode()) == hidden.decode()


def test_no_file_holds_the_secret_and_the_key_is_private(stored, tmp_path):
    stored("password=hunter22")
    assert not any(b"hunter" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert stat.S_IMODE((tmp_path / ".upriver/mask.key").stat().st_mode) == 0o600
    assert (tmp_path / ".upriver/.gitignore").read_text() == "*\n"


RANDOM = "q7Zk2LmP9xWv4RtY8nBc5HdJ3sFg6Ua1Ee0Oi7Tz"
LINES = [RANDOM + RANDOM[:24], RANDOM[::-1] + "+Ab/" * 6]
KEY_FILE = ["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"]


def test_a_key_with_line_numbers_has_the_placeholder_of_the_plain_key(stored):
    numbered = stored("\n".join(f"{n}\t{line}" for n, line in enumerate(KEY_FILE, 1)))
    whole = stored("\n".join(KEY_FILE), chain="other")
    assert numbered.splitlines()[1:3] == [f"2\t{whole}", f"3\t{whole}"]


@pytest.mark.parametrize(
    ("first", "part"), [("\n".join(KEY_FILE), LINES[1]), (f"ya29.{RANDOM}", RANDOM)]
)
def test_another_writer_knows_a_secret_by_its_part(stored, first, part):
    whole = stored(first)
    assert stored(f"here: {part}.") == f"here: {whole}."


def test_the_same_writer_knows_a_secret_by_any_long_piece(stored):
    whole, piece = stored(f"token={RANDOM} x{RANDOM[7:22]}x").removeprefix("token=").split()
    assert piece == f"x{whole}x"


def test_the_memory_of_an_earlier_version_is_read(stored, tmp_path):
    hidden = placeholder_in(stored("password=hunter22x", chain="other"))
    (memory,) = tmp_path.rglob("other*.secrets")
    memory.with_name(memory.name.replace("other", "c")).write_text(f"{hidden} 9\n")
    assert stored("try hunter22x") == f"try {hidden}"
