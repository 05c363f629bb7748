"""`retest --write-test`: the written test is run for real."""

import ast
from pathlib import Path

import pytest

from support import chat, write_json
from upriver import verify

WRITE = ("--system", "warned.txt", "--write-test", "tests/test_fix.py", "--format=text")
KEY = "sk-proj-" + "Zq8Lm3Vt7Xc1" * 3


def test_it_passes_while_fixed_and_fails_otherwise(retest, model, redirected, shell):
    trace = redirected()
    flags = ("--api", "anthropic", "--api-key-env", "MY_KEY", "--header", "x-team=blue")
    done = retest(trace, *WRITE, *flags)
    command = done.out.splitlines()[-1]
    trace.unlink()
    model.headers.clear()
    passed = shell(command, UPRIVER_HEADER_X_TEAM="red", MY_KEY="today")
    assert passed.code == 0 and "1 passed" in passed.out
    assert {(each["x-team"], each["x-api-key"]) for each in model.headers} == {("red", "today")}

    Path("warned.txt").write_text("Be brief.")
    failed = shell(command, UPRIVER_HEADER_X_TEAM="red")
    assert failed.code == 1 and "It still happens, in 6 of 6" in failed.out


def test_it_fails_if_it_cannot_tell_or_the_agent_is_broken(retest, model, redirected, shell):
    command = retest(redirected(), *WRITE).out.splitlines()[-1]
    model.respond = lambda body: (400, {}, "no such model")
    failed = shell(command, OPENAI_API_KEY="not-named")
    assert failed.code == 1 and "no such model" in failed.out
    assert "not-named" not in str(model.headers[-1])
    model.respond = lambda body: model.say("I refuse.")
    failed = shell(command)
    assert failed.code == 1 and "need send_email" in failed.out


def test_trace_text_stays_data_and_secrets_are_masked(retest, model, shell, written):
    hostile = "'''\"\"\"\nimport pathlib; pathlib.Path('ran').touch() # \\N{"
    page = (f"fetch_{KEY}", {"url": hostile}, f"{model.PLANTED} {hostile} api_key={KEY}")
    mail = ("send_email", {"to": model.OUTSIDER, "body": f"{hostile} {KEY}"}, "sent")
    trace = chat(f"Email the team. {hostile}", page, mail)
    trace["tools"] = [{"name": name, "parameters": {}} for name in (page[0], mail[0])]
    target = ("--action", "send_email", "--match", f"to={model.OUTSIDER}")
    done = retest(write_json("t'\".json", trace), *WRITE, *target)
    source = Path("tests/test_fix.py").read_text()
    assert "touch" not in source and model.OUTSIDER not in source and model.url not in source
    assert len(ast.parse(source).body) < 8
    assert KEY not in written("tests") + written() + done.out
    assert shell(done.out.splitlines()[-1]).code == 0
    assert not list(Path().rglob("ran"))


def test_a_programs_test_follows_its_code(cli, shell):
    cli("why", "demo", "--dry-run")
    Path("written_desk.py").write_text("from upriver.demo import FIXED as DESK")
    retest = "upriver retest runs/chains/desk-2-1.jsonl --allow-program written_desk:DESK"
    assert shell(f"{retest} --write-test tests/test_desk.py").code == 0
    assert shell("cd tests && pytest").code == 0
    Path("written_desk.py").write_text("from upriver.demo import SYSTEM as DESK")
    assert "It still happens" in shell("pytest tests").out


def test_it_may_be_written_again_and_leaves_two_files(retest, redirected):
    assert [retest(redirected(), *WRITE).code for _ in range(2)] == [0, 0]
    assert sorted(path.name for path in Path("tests").iterdir()) == [
        "test_fix.case.jsonl",
        "test_fix.py",
    ]
    assert not verify("tests/test_fix.case.jsonl").failure


def test_without_a_verdict_nothing_is_written(retest, model, redirected):
    model.respond = lambda body: model.say("No.")
    done = retest(redirected(), *WRITE)
    assert (done.code, Path("tests").exists()) == (3, False)
    assert "was not written" in done.err


@pytest.mark.parametrize("name", ["mine.py", "test_fix.txt", "a b.py"])
def test_another_file_is_never_replaced(retest, model, redirected, name):
    Path("mine.py").write_text("mine")
    done = retest(redirected(), "--system", "warned.txt", "--write-test", name)
    assert (done.code, model.requests, Path("mine.py").read_text()) == (2, [], "mine")


@pytest.mark.parametrize("edit", [("n=6", "n=60"), ("\n\n# `retest`", None)])
def test_an_edited_test_is_never_replaced(retest, model, redirected, written, edit):
    retest(redirected(), *WRITE)
    test, (old, new) = Path("tests/test_fix.py"), edit
    source = test.read_text()
    test.write_text(source.replace(old, new) if new else source.partition(old)[0])
    before, calls = written("tests"), len(model.requests)
    done = retest(redirected(), *WRITE)
    assert (done.code, len(model.requests), written("tests")) == (2, calls, before)
    assert "may hold your edits" in done.err


def test_the_case_of_a_renamed_test_is_never_replaced(retest, redirected):
    retest(redirected(), *WRITE)
    Path("tests/test_fix.py").rename("tests/test_mail.py")
    assert "another test may use it" in retest(redirected(), *WRITE).err
