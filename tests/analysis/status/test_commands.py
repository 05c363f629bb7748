"""The result of a command: its exit code, and the summary of a check behind a pipe."""

import pytest

from support import chat, run_of
from upriver._analysis import Analysis


def defect(command, result, tool="bash"):
    arguments = {"command": command} if isinstance(command, str) else command
    return Analysis(run_of(chat("q", (tool, arguments, result)))).calls[0].degraded


RED = [
    ("pytest -q", "TESTS", "..F\n=== 1 failed, 2 passed, 1 warning in 0.31s ==="),
    ("python -m pytest", "TESTS", "!!!! Interrupted: 1 error during collection !!!!"),
    ("uv run pytest p.py", "TESTS", "\nno tests ran in 0.00s"),
    ("pytest --color=yes", "TESTS", "\x1b[31m\x1b[1m2 failed\x1b[0m, 4 passed in 1.02s"),
    ("python manage.py test", "TESTS", "Ran 4 tests in 0.01s\n\nFAILED (failures=1)"),
    ("ruff check .", "LINT", "Found 2 errors.\n[*] 2 fixable with `--fix`."),
    ("ruff format --check", "LINT", "1 file would be reformatted"),
    ("flake8", "LINT", "./p.py:1:1: F401 'os' imported but unused"),
    ("pylint p", "LINT", "Your code has been rated at 7.50/10"),
    ("mypy p.py", "TYPES", "Found 1 error in 1 file (checked 1 source file)"),
    ("pyright", "TYPES", "2 errors, 0 warnings, 0 informations"),
    ("npx jest", "TESTS", "Tests:       1 failed, 1 passed, 2 total\nTime:        0.612 s"),
    ("pnpm test", "TESTS", "      Tests  1 failed | 1 passed (2)\n   Start at  19:36:10"),
    ("mocha", "TESTS", "  1 passing (4ms)\n  1 failing\n\n  1) t:\n     Error: x"),
    ("node --test", "TESTS", "# pass 0\n# fail 1\n# cancelled 0"),
    ("npx playwright test", "TESTS", "  1 failed\n    a.spec.ts:3:1\n  4 passed (3.1s)"),
    ("tsc --noEmit", "TYPES", "a.ts(1,5): error TS2322: Type 'string' is not assignable."),
    ("npm run lint", "LINT", "✖ 2 problems (2 errors, 0 warnings)\n"),
    ("go test ./...", "TESTS", "FAIL\tcart\t0.002s\nok  \tshop\t0.001s\nFAIL"),
    ("go test ./...", "TESTS", "./c.go:2:26: undefined: x\nFAIL\tcart [build failed]"),
    ("go build ./...", "BUILD", "# cart\n./c.go:2:26: undefined: x"),
    ("go vet ./...", "LINT", "# [cart]\nvet: ./c.go:2:26: undefined: x"),
    ("golangci-lint run", "LINT", "c.go:4:2: ineffectual assignment to x (ineffassign)"),
    ("cargo test", "TESTS", "test result: FAILED. 0 passed; 1 failed; 0 ignored"),
    ("cargo build", "BUILD", "error: could not compile `cart` (lib) due to 1 previous error"),
    ("cargo clippy", "LINT", "error: could not compile `cart` (lib) due to 1 previous error"),
    ("javac A.java", "BUILD", "                       ^\n1 error"),
    ("mvn test", "TESTS", "[ERROR] Tests run: 5, Failures: 1, Errors: 0\n[INFO] BUILD FAILURE"),
    ("./gradlew test", "TESTS", "4 tests completed, 1 failed\nBUILD FAILED in 4s"),
    ("mvn checkstyle:check", "LINT", "[ERROR] Failed: You have 5 Checkstyle violations."),
    ("bundle exec rspec", "TESTS", "Finished in 0.01 seconds\n3 examples, 1 failure"),
    ("rake test", "TESTS", "1 runs, 1 assertions, 1 failures, 0 errors, 0 skips"),
    ("ruby tu.rb", "TESTS", "1 tests, 1 assertions, 1 failures, 0 errors, 0 pendings\n0% passed"),
    ("rubocop", "LINT", "1 file inspected, 3 offenses detected"),
    ("make lint", "LINT", "make: *** [Makefile:3: lint] Error 1"),
]
GREEN = [
    ("pytest", "=== 3 passed, 1 xfailed in 0.31s ==="),
    ("pytest", "Error processing line 1 of a.pth:\n=== 3 passed in 0.10s ==="),
    ("python -m unittest", "OK (expected failures=1)"),
    ("npm test", "Tests:       2 passed, 2 total"),
    ("npm run lint", "✖ 2 problems (0 errors, 2 warnings)"),
    ("go test ./...", "ok  \tcart\t0.002s"),
    ("cargo test", "test result: ok. 1 passed; 0 failed; 0 ignored"),
    ("mvn test", "[INFO] Tests run: 5, Failures: 0, Errors: 0\n[INFO] BUILD SUCCESS"),
    ("rspec", "3 examples, 0 failures"),
    ("pylint p", "Your code has been rated at 10.00/10"),
    ("ruff check --fix", "Found 2 errors (2 fixed, 0 remaining)."),
    ("cat old.log", "=== 1 failed, 2 passed in 0.31s ==="),
]


@pytest.mark.parametrize(("command", "kind", "output"), RED)
def test_a_summary_of_failure_behind_a_pipe(command, kind, output):
    found = defect(f"{command} 2>&1 | tail", {"exit_code": 0, "stdout": output})
    assert [check.name for check in found.checks] == [kind]
    assert found.evidence


@pytest.mark.parametrize(("command", "output"), GREEN)
def test_a_summary_of_success(command, output):
    assert defect(f"{command} | tail", output) is None


@pytest.mark.parametrize(
    "result",
    [
        "Exit code 2\nboom",
        "Chunk ID: a1\nWall time: 0.2 seconds\nProcess exited with code 2\nOutput:\nboom",
        "<returncode>2</returncode>\n<output>\nboom\n</output>",
        "boom\n[The command completed with exit code 2.]\n[Current working directory: /w]",
        {"output": "boom", "metadata": {"exit_code": 2}},
    ],
)
def test_an_exit_code_in_the_text(result):
    found = defect("./deploy.sh", result)
    assert (found.rule, found.evidence) == ("exit code 2", "boom")


@pytest.mark.parametrize(
    "command",
    ["grep -r x .", "cd src && rg x", "diff a b", "git diff --quiet", "ls | grep x && echo y"],
)
def test_exit_code_1_may_be_an_answer(command):
    assert defect(command, "Exit code 1") is None
    assert defect(command, "Exit code 2").rule == "exit code 2"


@pytest.mark.parametrize(
    "end", ["Killed", "fatal: no remote", 'Traceback:\n  File "x", line 1\n    f()\nKeyError: 1']
)
def test_an_error_at_the_end_counts_where_the_exit_code_is_hidden(end):
    output = f"one\ntwo\nthree\n{end}"
    assert defect("./migrate", output)
    assert defect("./migrate | tail", {"exit_code": 0, "stdout": output})
    assert defect("./migrate", {"exit_code": 0, "stdout": output}) is None
    assert defect("tail old.log", output) is None


def test_exit_code_1_of_a_command_before_grep_is_a_failure():
    assert defect("cd gone && grep x f", "Exit code 1\nbash: cd: gone: No such file or directory")


def test_a_check_as_a_tool_or_in_the_background():
    assert defect({}, {"passed": 9, "failed": 2}, "run_unit_tests").checks
    assert defect({}, {"passed": 9, "failed": 0}, "run_unit_tests") is None
    assert defect({"bash_id": "1"}, "<stdout>\n2 failed in 1s\n</stdout>", "BashOutput").checks


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("An error occurred while running the tool. Please try again. Error: boom", "error"),
        ("Error executing tool get_rows: boom", "error"),
        ("get_row is not a valid tool, try one of [get_rows].", "error"),
        ("Encountered error in tool call: boom", "error"),
        ("No such table\n\nFix the errors and try again.", "error"),
        ("Available rows for LH4:\n", "empty"),
        ("## Results\n", "empty"),
        ("Found 0 seats", "empty"),
        ("Search results for 'kiln':\n\n", "empty"),
        ("| id | name |\n|----|------|", "empty"),
        ("id | name\n----+------\n(0 rows)", "empty"),
        ("Results:\n1. Title: \n   URL: ", "empty"),
        ({"used": 0, "warning": "Backend is down, returning default values"}, "error"),
        ("Results:\nRows: 12", None),
        ({"used": 4, "note": "The default plan applies"}, None),
    ],
)
def test_failure_as_other_tools_write_it(result, expected):
    found = defect({}, result, "get_rows")
    assert (found and found.defect) == expected


def test_a_start_up_scripts_complaint_is_no_failure_of_the_command():
    said = "Exit code 0\n/etc/profile.d/env.sh: line 8: /bin/ps: Operation not permitted\n"
    assert defect("mkdir -p out", said) is None
    assert defect("sh /etc/profile.d/env.sh", said) is not None
