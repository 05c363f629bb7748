import pytest

from upriver._analysis.effects.shell import Redirect, parse_shell


@pytest.mark.parametrize(
    ("line", "words", "wrappers"),
    [
        ("sudo -u me env A=1 timeout -s KILL 5 pytest -x", "pytest -x", "sudo,env,timeout"),
        ("uv run --extra dev python3.12 -m pytest t", "pytest t", "uv run,python -m"),
        ("bash -lc 'npx -y jest a'", "jest a", "bash -c,npx"),
        ("xargs -n 1 /bin/rm -f", "rm -f", "xargs"),
        ("python a.py -m b", "python a.py -m b", ""),
    ],
)
def test_wrappers_are_taken_off(line, words, wrappers):
    (command,) = parse_shell(line).commands
    assert " ".join((command.program, *command.arguments)) == words
    assert ",".join(command.wrappers) == wrappers


def test_a_redirection_belongs_to_the_last_command():
    commands = parse_shell("a && b | c 2>&1 > out x").commands
    assert [(c.operator, c.program, c.redirects) for c in commands] == [
        (";", "a", ()),
        ("&&", "b", ()),
        ("|", "c", (Redirect(">", "out"),)),
    ]
    assert commands[-1].arguments == ("x",)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("make; cd t && pytest | tail", "cd tail"),
        ("pytest || true", "true"),
        ("set -o pipefail; pytest | tail", "pytest tail"),
        ("set -e\nmake\npytest", "set make pytest"),
        ("echo $(pytest)", "echo"),
        ("bash -c 'make && pytest' > log", "make pytest"),
        ("", ""),
    ],
)
def test_which_commands_decide_the_exit_code(line, expected):
    assert [command.program for command in parse_shell(line).deciding()] == expected.split()


def test_a_long_list_is_not_deep():
    script = parse_shell(" && ".join(["ls"] * 500))
    assert (len(script.commands), script.complete) == (500, True)
