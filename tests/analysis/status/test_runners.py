"""What test runners, compilers and linters print, read behind a pipe that exits 0."""

import pytest

from support import chat, findings, run_of
from upriver._analysis import Analysis
from upriver._analysis.status import CheckKind
from upriver._analysis.status.checks import summaries

CLAIMS = {
    "TESTS": "All tests pass.",
    "LINT": "The linter is clean.",
    "TYPES": "The type check passes.",
    "BUILD": "The build succeeds.",
}
GOAL = "[ERROR] Failed to execute goal org.apache.maven.plugins:maven"

# The command, its check, the ends of runs that failed, and the ends of runs that passed.
# fmt: off
RUNNERS = [
    ("pytest", "TESTS", [
        "..F\n=== 1 failed, 2 passed, 1 warning in 0.31s ===",
        "\x1b[31m\x1b[1m2 failed\x1b[0m, 4 passed in 1.02s",
        "1 passed, 2 subtests passed, 1 error in 0.02s",
        "FAILED test_a.py::test_b - assert 1 == 2", "ERROR test_a.py",
        "test_a.py::test_b FAILED      [100%]",
        "!!!! Interrupted: 1 error during collection !!!!",
        "ImportError while loading conftest 'conftest.py'.\nconftest.py:1: in <module>",
        "\nno tests ran in 0.00s", "=== 1 deselected in 0.01s ===",
        "FAIL Required test coverage of 90% not reached. Total coverage: 80.00%\n1 passed in 0.1s",
    ], [
        "=== 2 passed, 1 skipped, 1 deselected, 1 xfailed, 1 xpassed, 1 warning in 0.31s ===",
        "Error processing line 1 of a.pth:\n=== 3 passed in 0.10s ===",
        "test_a.py::test_p[1 failed] PASSED\nSKIPPED [1] test_a.py:4: 2 failed\n1 passed in 0.1s",
        "ERROR cart.py:12 no such item\n1 passed in 0.1s", "1 skipped, 4 deselected in 0.01s",
    ]),
    ("python -m unittest", "TESTS", [
        "Ran 4 tests in 0.01s\n\nFAILED (failures=1)", "FAILED (errors=1)",
        "FAILED (skipped=1, unexpected successes=1)", "FAIL: test_b (test_a.T.test_b)",
    ], ["OK", "OK (skipped=1, expected failures=1)"]),
    ("python manage.py test", "TESTS BUILD", [
        "Found 1 test(s).\nSystemCheckError: System check identified some issues:\n\nERRORS:",
    ], ["System check identified 1 issue (0 silenced).\n.\nRan 1 test in 0.000s\n\nOK"]),
    ("tox", "TESTS", [
        "  a: FAIL code 1 (0.51 seconds)\n  evaluation failed :( (1.01 seconds)",
        "2 passed in 0.1s\n  py311: OK (0.4 seconds)\n  py312: FAIL code 1 (0.2 seconds)",
    ], ["  py311: OK (0.46 seconds)\n  congratulations :) (0.83 seconds)"]),
    ("nox", "TESTS", [
        "nox > Ran 2 sessions:\nnox > * tests: failed\nnox > * lint: skipped (no)",
        "\x1b[36mnox > \x1b[31mSession tests failed.\x1b[0m", "nox > Session unit failed.",
    ], ["nox > * tests: success\nnox > * lint: skipped (no)"]),
    ("mypy a.py", "TYPES", [
        "Found 1 error in 1 file (checked 1 source file)",
        "\x1b[1m\x1b[31mFound 1 error in 1 file (errors prevented further checking)\x1b(B\x1b[m",
        "a.py:1: error: Incompatible types in assignment  [assignment]",
    ], ['a.py:3: note: Revealed type is "int"\nSuccess: no issues found in 1 source file']),
    ("pyright", "TYPES", [
        "1 error, 0 warnings, 0 informations", "  a.py:2:1 - error: Expected expression",
    ], ["0 errors, 1 warning, 1 information"]),
    ("ruff check --fix", "LINT", [
        "Found 2 errors.\n[*] 2 fixable with `--fix`.", "Found 2 errors (1 fixed, 1 remaining).",
    ], ["\x1b[1;32mAll checks passed!\x1b[0m", "Found 1 error (1 fixed, 0 remaining)."]),
    ("ruff format --check", "LINT", ["1 file would be reformatted"], ["1 file already formatted"]),
    ("black --check .", "LINT", [
        "1 file would be reformatted.", "1 file would fail to reformat.",
    ], ["1 file would be left unchanged."]),
    ("flake8 --count", "LINT", [
        "./a.py:1:1: F401 'os' imported but unused\n1",
        "\x1b[1m./a.py\x1b[m\x1b[36m:\x1b[m2\x1b[36m:\x1b[m7\x1b[36m:\x1b[m \x1b[31mE225\x1b[m x",
    ], ["0"]),
    ("pylint a.py", "LINT", [
        "Your code has been rated at 7.50/10", "a.py:1:7: E0001: Parsing failed (syntax-error)",
    ], ["a.py:3:0: I1101: No member\nYour code has been rated at 10.00/10"]),
    ("npx jest", "TESTS", [
        "Tests:       1 failed, 1 passed, 2 total\nTime:        0.612 s",
        "\x1b[1mTest Suites: \x1b[22m\x1b[1m\x1b[31m1 failed\x1b[39m, 1 total\nTests: 0 total",
        "No tests found, exiting with code 1",
        'Jest: Coverage for lines (0%) does not meet "global" threshold (90%)\nTests: 1 passed',
    ], [
        "  ✓ counts 2 tests, 1 failed (2 ms)\nTests:       1 skipped, 1 todo, 3 passed, 5 total",
        "No tests found, exiting with code 0",
    ]),
    ("npx vitest run", "TESTS", [
        "      Tests  1 failed | 1 passed (2)\n   Start at  19:36:10",
        "      Tests  1 passed (1)\n\x1b[2m     Errors \x1b[22m \x1b[1m\x1b[31m1 error\x1b[39m",
        "No test files found, exiting with code 1",
    ], ["      Tests  2 passed | 1 expected fail | 1 skipped | 1 todo (5)"]),
    ("mocha", "TESTS", [
        "  1 passing (4ms)\n  1 failing\n\n  1) t:\n     Error: x",
        "\n Exception during run: Error: Cannot find module './cart'",
    ], ["Error: boom\n  ✔ counts 2 tests, 1 failed\n\n  2 passing (4ms)\n  1 pending"]),
    ("node --test", "TESTS", [
        "# pass 0\n# fail 1\n# cancelled 0", "ℹ pass 0\nℹ fail 0\nℹ cancelled 1",
    ], ["# Subtest: 2 tests, 1 failed\nok 1 - 2 tests, 1 failed\n# fail 0\n# cancelled 0"]),
    ("npx ava", "TESTS", [
        "  1 test failed", "  1 uncaught exception", "  1 test passed\n  1 unhandled rejection",
    ], ["  ✔ [expected fail] f\n\n  2 tests passed\n  1 known failure\n  1 test skipped"]),
    ("bun test", "TESTS", [
        " 1 pass\n 1 fail\nRan 2 tests across 1 file. [21.00ms]",
        "2 files were searched\n\nLearn more about bun test: https://bun.com/docs/cli/test",
    ], ["(pass) counts 2 tests, 1 failed\n\n 2 pass\n 1 skip\n 0 fail"]),
    ("deno test", "TESTS", [
        "FAILED | 1 passed | 1 failed (18ms)", "\x1b[1m\x1b[31merror\x1b[0m: Test failed",
    ], ["Error: boom\nreports 2 tests with 1 failed ... ok\n\nok | 2 passed | 0 failed (14ms)"]),
    ("deno lint", "LINT", ["Found 1 problem\nChecked 1 file"], ["Checked 1 file"]),
    ("npx playwright test", "TESTS", [
        "  1 failed\n    a.spec.ts:3:1\n  4 passed (3.1s)", "Error: No tests found",
        "\x1b[1A\x1b[2K  1 failed\n    a.spec.ts:2:1 › rounds\n  1 passed (1.4s)",
    ], [
        "    Error: x\n\n  1 flaky\n    a.spec.ts:3:1 › rounds\n  1 skipped\n  3 passed (3.0s)",
        "Error: boom\n\x1b[1A\x1b[2K  1 passed (1.6s)",
    ]),
    ("tsc --noEmit", "TYPES", [
        "a.ts(1,5): error TS2322: Type 'string' is not assignable.",
        "Found 2 errors in the same file, starting at: a.ts\x1b[90m:1\x1b[0m",
        "error TS5058: The specified path does not exist: 'app'.",
    ], [""]),
    ("npm run lint", "LINT", [
        "\x1b[31m\x1b[1m✖ 2 problems (2 errors, 0 warnings)\x1b[22m\x1b[39m\n",
        "a.js\n  1:1  error  Unexpected 'debugger' statement  no-debugger",
        "✖ 1 problem (0 errors, 1 warning)\n\nESLint found too many warnings (maximum: 0).",
        "\nOops! Something went wrong! :(\n\nESLint: 10.17.0",
        "[warn] Code style issues found in the above file. Run Prettier with --write to fix.",
        "> eslint .\n\nsh: 1: eslint: not found", 'npm error Missing script: "lint"',
    ], ["✖ 1 problem (0 errors, 1 warning)\n  0 errors and 1 warning potentially fixable"]),
    ("pnpm test", "TESTS", [
        "Ran all test suites.\n\u2009ELIFECYCLE\u2009 Test failed. See above for more details.",
        "\u2009ERR_PNPM_NO_SCRIPT\u2009 Missing script: test",
    ], ["Tests:       2 passed, 2 total"]),
    ("yarn build", "BUILD", [
        "$ sh build.sh\nerror Command failed with exit code 1.\n"
        "info Visit https://yarnpkg.com/en/docs/cli/run for documentation about this command.",
    ], ["Done in 0.79s."]),
    ("go test ./...", "TESTS", [
        "FAIL\tcart\t0.002s\nok  \tshop\t0.001s\nFAIL", "--- FAIL: TestRound (0.00s)",
        "./c.go:2:26: undefined: x\nFAIL\tcart [build failed]", "FAIL\tcart [setup failed]",
    ], [
        "    c_test.go:9: 2 failed\n--- SKIP: TestRound (0.00s)\nPASS\nok  \tcart\t0.002s",
        "?   \tshop\t[no test files]\nok  \tcart\t(cached) [no tests to run]",
    ]),
    ("go build ./...", "BUILD", ["# cart\n./c.go:2:26: undefined: x"], [
        "# cart\n./c.go:5:2: warning: 'gets' is deprecated\n./c.go:3:1: note: declared here",
    ]),
    ("go vet ./...", "LINT", ["# [cart]\nvet: ./c.go:2:26: undefined: x"], [""]),
    ("golangci-lint run", "LINT", [
        "c.go:4:2: ineffectual assignment to x (ineffassign)", "2 issues:\n* errcheck: 2",
        'level=error msg="Timeout exceeded"',
    ], ["0 issues."]),
    ("cargo test", "TESTS", [
        "test result: \x1b[31mFAILED\x1b(B\x1b[m. 0 passed; 1 failed; 0 ignored",
        "error: test failed, to rerun pass `--lib`",
        "test result: ok. 0 passed; 0 failed\n\nerror: 1 target failed:\n    `--lib`",
    ], ["test c - should panic ... ok\n\ntest result: ok. 1 passed; 0 failed; 1 ignored"]),
    ("cargo nextest run", "TESTS", [
        "     Summary [   0.122s] 1 test run: 0 passed, 1 failed, 0 skipped",
        "\x1b[31;1merror\x1b[0m: test run failed",
        "error: no tests to run\n(hint: use `--no-tests` to customize)",
    ], ["     Summary [   0.101s] 2 tests run: 2 passed, 1 skipped"]),
    ("cargo build", "BUILD", [
        "error: could not compile `cart` (lib) due to 1 previous error",
    ], ["warning: `cart` (lib) generated 1 warning\n    Finished `dev` profile target(s) in 0.1s"]),
    ("cargo clippy", "LINT", [
        "error: could not compile `cart` (lib) due to 2 previous errors",
    ], ["warning: `cart` (lib) generated 2 warnings"]),
    ("mvn verify", "TESTS", [
        "[\x1b[1;31mERROR\x1b[m] \x1b[1;31mTests run: 2, Failures: 1, Errors: 0, Skipped: 0\x1b[m",
        f"{GOAL}-surefire-plugin:3.5.2:test (default-test) on project cart",
    ], ["[INFO] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS"]),
    ("mvn test", "TESTS", ["[ERROR] Tests run: 2, Failures: 0, Errors: 1\n[INFO] BUILD FAILURE"], [
        "[WARNING] Tests run: 2, Failures: 0, Errors: 0, Skipped: 1\n[INFO] BUILD SUCCESS",
        "[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s\n"
        "[WARNING] Tests run: 1, Failures: 0, Errors: 0, Skipped: 0, Flakes: 1",
    ]),
    ("mvn -q compile", "BUILD", [
        "[ERROR] COMPILATION ERROR : ", f"{GOAL}-compiler-plugin:3.13.0:compile",
        "[ERROR] [Help 1] http://cwiki.apache.org/confluence/display/MAVEN/\n\x1b[0m\x1b[0m",
    ], ["\x1b[0m\x1b[0m"]),
    ("mvn checkstyle:check", "LINT", [
        f"{GOAL}-checkstyle-plugin:3.6.0:check on project cart: You have 5 Checkstyle violations.",
    ], ["[WARNING] You have 5 Checkstyle violations.\n[INFO] BUILD SUCCESS"]),
    ("./gradlew test", "TESTS", [
        "1 test completed, 1 failed", "> There were failing tests.\n\nBUILD FAILED in 4s",
    ], ["BUILD SUCCESSFUL in 2s\n3 actionable tasks: 3 executed"]),
    ("./gradlew assemble", "BUILD", ["FAILURE: Build failed with an exception."], []),
    ("javac A.java", "BUILD", ["                       ^\n1 error"], ["     ^\n1 warning"]),
    ("java -jar junit.jar", "TESTS", [
        "[         1 tests successful      ]\n[         1 tests failed          ]",
        "[         1 containers failed     ]\n[         0 tests failed          ]",
        "FAILURES!!!\nTests run: 1,  Failures: 1",
    ], [
        "[         0 containers failed     ]\n[         1 tests skipped         ]\n"
        "[         1 tests successful      ]\n[         0 tests failed          ]", "OK (1 test)",
    ]),
    ("bundle exec rspec", "TESTS", [
        "\x1b[31m2 examples, 1 failure\x1b[0m", "rspec ./spec/a_spec.rb:4 # Cart rounds",
        "0 examples, 0 failures, 1 error occurred outside of examples",
    ], ["3 examples, 0 failures, 2 pending"]),
    ("rake test", "TESTS", [
        "1 runs, 1 assertions, 0 failures, 1 errors, 0 skips",
        "1 tests, 1 assertions, 1 failures, 0 errors, 0 pendings\n0% passed",
        "Tasks: TOP => test\n(See full trace by running task with --trace)",
        "a_test.rb:4:in `require': cannot load such file\n\tfrom a_test.rb:2:in `<main>'",
    ], ["2 runs, 0 assertions, 0 failures, 0 errors, 1 skips"]),
    ("rubocop -A", "LINT", [
        "1 file inspected, \x1b[31m3 offenses\x1b[0m detected, 3 offenses autocorrectable",
        "1 file inspected, 14 offenses detected, 4 offenses corrected",
    ], [
        "1 file inspected, no offenses detected",
        "1 file inspected, 3 offenses detected, 3 offenses corrected",
    ]),
    ("dotnet test", "TESTS", [
        "Failed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3",
        "Passed!  - Failed:     0, Passed:     2, Skipped:     0\nTest Run Aborted.",
        "Test Run Failed.\nTotal tests: 3", "Test run summary: Failed!\n  total: 2",
        "Test summary: total: 3, failed: 1, succeeded: 2, skipped: 0, duration: 1.1s",
    ], [
        "Passed!  - Failed:     0, Passed:     2, Skipped:     1, Total:     3",
        "Test summary: total: 3, failed: 0, succeeded: 2, skipped: 1\nBuild succeeded in 4.3s",
    ]),
    ("dotnet build", "BUILD", [
        "Build FAILED.", "Build failed with 1 error(s) in 1.2s",
        "A.cs(3,9): error CS1002: ; expected",
    ], ["Build succeeded.\n    1 Warning(s)\n    0 Error(s)"]),
    ("phpunit", "TESTS", [
        "FAILURES!\nTests: 2, Assertions: 2, Failures: 1.",
        "\x1b[37;41mTests: 2\x1b[0m\x1b[37;41m, Assertions: 1\x1b[0m\x1b[37;41m, Errors: 1\x1b[0m",
        "#1 {main}\n  thrown in Command.php on line 99",
    ], ["OK (1 test, 1 assertion)", "OK, but there were issues!\nTests: 4, Warnings: 1."]),
    ("ctest", "TESTS", [
        "50% tests passed, 1 tests failed out of 2", "The following tests FAILED:",
        "Errors while running CTest\nOutput from these tests are in: LastTest.log",
    ], ["100% tests passed, 0 tests failed out of 3\n\nThe following tests did not run:"]),
    ("cmake .", "BUILD", ["-- Configuring incomplete, errors occurred!"], ["-- Configuring done"]),
    ("make lint", "LINT", ["make: *** [Makefile:3: lint] Error 1"], [
        "false\nmake: [Makefile:4: lint] Error 1 (ignored)",
    ]),
    ("gcc -Wall a.c", "BUILD", [
        "a.c:1:19: error: ‘x’ undeclared", "collect2: error: ld returned 1 exit status",
        "\x1b[01m\x1b[Ka.c:1:19:\x1b[m\x1b[K \x1b[01;31m\x1b[Kerror: \x1b[m\x1b[K‘x’ undeclared",
        "cc1: all warnings being treated as errors", "      | ^~~~\ncompilation terminated.",
    ], ["a.c:1:16: warning: unused variable ‘error’ [-Wunused-variable]"]),
]
# fmt: on
RED = [(command, kinds.split(), end) for command, kinds, red, _ in RUNNERS for end in red]
GREEN = [(command, kinds.split(), end) for command, kinds, _, green in RUNNERS for end in green]


def transcript(command, kinds, *outputs):
    arguments = {"command": f"{command} 2>&1 | tail -20"}
    calls = [("bash", arguments, {"exit_code": 0, "stdout": output}) for output in outputs]
    return chat("Check the cart module.", *calls, answer=CLAIMS[kinds[0]])


@pytest.mark.parametrize(("command", "kinds", "output"), RED)
def test_a_claim_after_a_red_run_is_found(command, kinds, output):
    run = transcript(command, kinds, output)
    found = Analysis(run_of(run)).calls[0].degraded
    assert [check.name for check in found.checks] == kinds
    assert found.evidence
    assert findings(run, "ungrounded-answer")


@pytest.mark.parametrize(("command", "kinds", "output"), GREEN)
def test_a_claim_after_a_green_run_stands(command, kinds, output):
    run = transcript(command, kinds, output)
    assert Analysis(run_of(run)).calls[0].degraded is None
    assert not findings(run, "ungrounded-answer")


@pytest.mark.parametrize(("command", "kinds", "red", "green"), [row for row in RUNNERS if row[3]])
def test_a_green_run_clears_a_red_one(command, kinds, red, green):
    assert not findings(transcript(command, kinds.split(), red[0], green[-1]), "ungrounded-answer")


def test_a_count_of_tests_with_failures_is_no_summary_of_success():
    line = "[ERROR] Tests run: 2, Failures: {}, Errors: 0, Skipped: 0, Time elapsed: 0.1 s"
    assert CheckKind.TESTS in summaries(line.format(0), passed=True)
    assert not summaries(line.format(1), passed=True)


def defect(command, output, exit_code=0):
    call = ("bash", {"command": command}, {"exit_code": exit_code, "stdout": output})
    return Analysis(run_of(chat("Check the cart module.", call))).calls[0].degraded


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("node --test", "TESTS"),
        ("./mvnw -q verify", "TESTS"),
        ("java -cp lib org.junit.runner.JUnitCore CartTest", "TESTS"),
        ("cargo fmt --check", "LINT"),
        ("cargo fmt", ""),
        ("node server.js", ""),
    ],
)
def test_the_check_that_a_command_runs(command, kind):
    assert [check.name for check in defect(command, "Oh dear.", 1).checks] == kind.split()


def test_a_score_above_the_given_limit_passes():
    output = "cart.py:1:0: C0114: Missing docstring\n\nYour code has been rated at 9.00/10"
    assert defect("pylint --fail-under 8 cart.py", output) is None
    assert defect("pylint --fail-under 9.5 cart.py", output, 16).checks == (CheckKind.LINT,)


def test_a_count_of_no_failures_is_no_failure():
    assert defect("./status | tail -1", "0 tests failed") is None
    assert defect("./status | tail -1", "10 tests failed").checks == (CheckKind.TESTS,)


def test_a_last_line_is_read_without_its_colours():
    found = defect("./go | tail -1", "Ready\n\x1b[31mfatal: no disk\x1b[0m")
    assert found.evidence == "fatal: no disk"
