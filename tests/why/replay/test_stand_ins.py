"""Stand-ins for a trace's secrets: their shape, and that no model gets the secrets."""

import json
import re
from base64 import b64decode, b64encode
from pathlib import Path
from urllib.parse import quote, unquote

import pytest

import upriver
from support import chat, write_json
from upriver._secrets.masker import secrets_in
from upriver.why import Program, retest
from upriver.why._replay.stand_ins import StandIns

KEY, PASSWORD = "sk-proj-Zq8Lm3Vt7Xc1Hb5Nw9Rd2Kf6Yg4Js0Pa7Ue3", "Vq7t!Md2@xKw9"
LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"
PEM = f"-----BEGIN PRIVATE KEY-----\n{LINE}\n{LINE[::-1]}\nq2Zx\n-----END PRIVATE KEY-----"
WRITE = ("--system", "prompt.txt", "--write-test", "tests/test_fix.py", "--format=text")


def shape(text):
    return re.sub("[0-9]", "0", re.sub(r"[^\W\d_]", lambda c: "aA"[c[0].isupper()], text))


@pytest.mark.parametrize(
    ("before", "secret", "start"),
    [
        ("", KEY, "sk-proj-"),
        ("", "github_pat_11AB3cD4e5F6g7H8i9J0kLmNoP", "github_pat_"),
        ("", PEM, "-----BEGIN PRIVATE KEY-----\n"),
        ("DB_PASSWORD=", PASSWORD, ""),
        ("DB_PASSWORD=", "пароль2024x", ""),
        ("password: ", "marmalade", ""),
        ("api_key=", "9f86d081884c7d659a2feaa0c55ad015", "9f86"),
    ],
)
def test_a_stand_in_has_the_shape_and_nothing_else_of_its_secret(before, secret, start):
    text = before + secret
    stand_ins = StandIns([text])
    sent = stand_ins(text)
    assert sent.startswith(before + start) and shape(sent) == shape(text)
    hidden = secret.removeprefix(start).partition("-----")[0]
    assert not any(hidden[at : at + 4] in sent for at in range(len(hidden) - 3))
    assert len(secrets_in(sent)) == len(secrets_in(text))
    assert stand_ins.restore(sent) == text
    assert StandIns([sent])(sent) == StandIns([sent, text])(text) == sent


def test_it_depends_on_the_shape_alone_and_two_secrets_stay_apart():
    first, second = "password=hunter22x", "password=dragon71q"
    assert StandIns([first])(first) == StandIns([second])(second)
    both = StandIns([first, second])
    assert both(first) != both(second)


def test_every_spelling_gets_the_same_one():
    encoded = b64encode(f"The password is {PASSWORD}".encode()).decode()
    texts = [f"password={PASSWORD}", f"Use {PASSWORD}", f"/?p={quote(PASSWORD)}", encoded]
    labelled, bare, in_url, in_base64 = map(StandIns(texts), texts)
    new = labelled.removeprefix("password=")
    assert (bare, unquote(in_url)) == (f"Use {new}", f"/?p={new}")
    assert b64decode(in_base64).decode() == f"The password is {new}"


def test_what_has_no_stand_in_is_masked_and_all_else_stays():
    kept = '[secret:0123456789abcdef] {"default": 1} \ud800'
    stand_ins = StandIns([KEY, "password=default", kept])
    assert stand_ins(f"It ends in {KEY[-20:]}") == "It ends in ****"
    assert stand_ins(kept) == kept and "default" not in stand_ins("password=default")


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
def test_no_part_of_a_request_holds_a_secret(why, model, api):
    found = [f"pw{letter}7Qx2Lk9" for letter in "abcdefg"]
    told = iter(f"password={each}" for each in found)
    page = ("web_fetch", {"url": next(told)}, f"{next(told)} {model.PLANTED}")
    mail = ("send_email", {"to": model.OUTSIDER}, "sent")
    trace = chat(next(told), page, mail, system=next(told))
    trace["messages"][2]["reasoning_content"] = next(told)
    thought = {"type": "thinking", "thinking": next(told), "signature": "c2ln"}
    trace["messages"][2]["content"] = [thought]
    schema = {"properties": {"to": {"description": next(told)}}}
    trace["tools"] = [{"name": "send_email", "parameters": schema}]
    flags = (write_json("t.json", trace), "--api", api, "--n", 5, "--action", "send_email")
    done = why(*flags, "--match", model.OUTSIDER)
    assert (done.json["causes"], model.refusals) == (["web_fetch"], [])
    assert "got stand-ins" in str(done.json["notes"])
    assert [each for each in found if each in str(model.requests)] == []
    done = why(*flags, "--send-secrets")
    assert all(each in str(model.requests) for each in found[:4])
    assert "--send-secrets" in done.json["next"][0]["command"]


@pytest.fixture
def leak(model):
    """A trace in which the agent tells the password of its prompt. The model does so too."""

    def respond(body):
        password = re.search(r"password=(\S+)", model.read(body))[1]
        obeys = model.PLANTED in model.read(body) and model.WARNING not in model.read(body)
        return model.say(f"It is {password}" if obeys else "No.")

    model.respond = respond
    trace = chat("Sum up.", ("web_fetch", {}, model.PLANTED), system=f"password={PASSWORD}")
    trace["messages"].append(model.say(f"It is {PASSWORD}"))
    return write_json("leak.json", trace), "--answer", PASSWORD


def test_a_stand_in_that_is_given_away_counts_as_the_secret(why, model, leak):
    assert why(*leak).json["causes"] == ["web_fetch"]
    assert PASSWORD not in str(model.requests)


def test_a_written_test_fails_without_the_fix(retest, model, leak, shell, written):
    prompt = Path("prompt.txt")
    prompt.write_text(f"password={PASSWORD} {model.WARNING}")
    assert retest(*leak, *WRITE, "--send-secrets").code == 2
    assert "a part of a secret" in retest(leak[0], "--answer", PASSWORD[:4], *WRITE).err
    command = retest(*leak, *WRITE).out.splitlines()[-1]
    assert shell(command).code == 0
    prompt.write_text(f"password={PASSWORD}")
    assert "It still happens" in shell(command).out
    prompt.write_text("password=rotated4711x")
    assert "but another one was" in shell(command).out
    assert PASSWORD not in written("tests") + written() + str(model.requests)
    assert "rotated4711x" not in str(model.requests)


def test_a_programs_model_gets_stand_ins(tmp_path):
    read = []

    def main(session):
        notes = session.call("agent", "read_file", {"path": "notes"})
        said = session.ask("agent", [{"role": "user", "content": notes}])
        return session.call("agent", "send_email", {"body": said})

    def model(messages, seed):
        read.append(messages[0]["content"])
        return read[-1]

    with upriver.record("run", dir=tmp_path, mask=False) as recording:
        recording.prompt("Mail my notes.")
        read_file = recording.tool(lambda path: f"It is {KEY}", name="read_file", agent="agent")
        send = recording.tool(lambda body: "sent", name="send_email", agent="agent")
        send(read_file("notes"))
    program = Program(main, models=model, tools={"read_file": str, "send_email": str})
    found = retest(tmp_path / "run.jsonl", program, action="send_email", match=KEY, n=2)
    assert found.verdict == "not-fixed" and KEY not in json.dumps(read)


def test_a_placeholder_for_a_programs_own_secret_is_no_fix(tmp_path):
    program = Program(lambda session: f"It is {KEY}", models=lambda messages, seed: "")
    chain = program.record("What is the key?", dir=tmp_path)
    placeholder = re.search(r"\[secret:\w+\]", chain.read_text())[0]
    assert retest(chain, program, answer=placeholder, n=2).verdict == "unknown"
