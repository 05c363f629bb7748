import json
import re
import shutil

import pytest
import yaml
from markdown_it import MarkdownIt

from support import ROOT, chat, write_json

TAINT = "demo/traces/taint_flow.otlp.json"
CLEAN = "demo/traces/clean.otlp.json"
LOOPS = "demo/traces/loops.otlp.json"


@pytest.fixture(autouse=True)
def traces(workspace):
    shutil.copytree(ROOT / "demo/traces", workspace / "demo/traces")


def looping(tool):
    return chat("Look it up.", *[(tool, {"id": 1}, "pending")] * 3)


def test_a_finding_fails_the_step_with_an_annotation_and_a_summary(action, workspace):
    job = action(trace=TAINT)

    ((level, properties, message),) = job.commands
    assert (job.code, level) == (1, "error")
    assert (properties["file"], properties["title"]) == (TAINT, "Upriver: taint")
    lines = (workspace / TAINT).read_text().splitlines()[int(properties["line"]) - 1 :]
    assert "execute_tool send_email" in "".join(lines[:5])
    assert re.search(r"^  path: web_fetch .* send_email", message, re.MULTILINE)
    assert job.summary.startswith("### Upriver: failed\n")
    assert "reaches sink 'send_email'" in job.summary
    assert "7f3a92c4" not in job.log + job.summary


def test_a_clean_trace_passes(action):
    job = action(trace=CLEAN)

    assert (job.code, job.commands) == (0, [])
    assert job.summary.startswith("### Upriver: passed\n")


def test_a_finding_that_does_not_gate_is_a_warning(action):
    job = action(trace=LOOPS, fail_on="taint")

    assert (job.code, [level for level, _, _ in job.commands]) == (0, ["warning"])


def test_an_empty_fail_on_is_the_default_and_not_none(action):
    assert action(trace=LOOPS, fail_on="").code == 1


def test_trace_takes_a_path_or_a_pattern_a_line(action, workspace):
    write_json(workspace / "my [old] traces/a.json", looping("get_job"))

    job = action(trace="demo/**/taint_*.json\n\nmy [old] traces\n")

    files = [properties["file"] for _, properties, _ in job.commands]
    assert files == [TAINT, "my [old] traces/a.json"]


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"trace": ""}, "the input 'trace' is empty"),
        ({"trace": f"{CLEAN}\nout/*.json"}, "out/*.json: no such file"),
        ({"trace": CLEAN, "fail_on": "tiant"}, "did you mean 'taint'?"),
        ({"trace": CLEAN, "policy": "lost.toml"}, "lost.toml"),
        ({"trace": CLEAN, "baseline": "lost.json"}, "lost.json"),
        ({"trace": CLEAN, "sarif": "demo"}, "Is a directory"),
    ],
)
def test_bad_input_is_exit_2_and_says_why(action, inputs, said):
    job = action(**inputs)

    ((level, _, message),) = job.commands
    assert (job.code, level) == (2, "error")
    assert said in message
    assert said in job.summary


def test_a_trace_without_content_is_exit_3(action, workspace):
    def without_content(fields):
        content = fields.get("key", "").endswith((".messages", ".arguments", ".result"))
        return fields | {"key": "other"} if content else fields

    bare = json.loads((workspace / TAINT).read_text(), object_hook=without_content)
    write_json(workspace / "bare.json", bare)

    job = action(trace="bare.json", fail_on="taint")

    ((level, _, message),) = job.commands
    assert (job.code, level) == (3, "error")
    assert message.startswith("could not check taint")


def test_the_policy_is_used(action, workspace):
    (workspace / "rules.toml").write_text("[tools.get_order]\nloop_repeats = 9\n")

    assert action(trace=LOOPS, policy="rules.toml").code == 0


def test_the_baseline_passes_only_what_it_lists(action, workspace, cli):
    cli("check", workspace / LOOPS, "--write-baseline", workspace / "known.json")

    job = action(trace=f"{LOOPS}\n{TAINT}", baseline="known.json")

    assert [properties["title"] for _, properties, _ in job.commands] == ["Upriver: taint"]
    assert action(trace=LOOPS, baseline="known.json").code == 0


def test_the_demo_workflow_fails_and_leaves_the_file_that_it_uploads(action, workspace):
    *_, gate, upload = yaml.safe_load((ROOT / "demo/gate.yml").read_text())["jobs"]["gate"]["steps"]

    assert action(**gate["with"]).code == 1

    (result,) = json.loads((workspace / upload["with"]["sarif_file"]).read_text())["runs"][0][
        "results"
    ]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == TAINT


@pytest.mark.parametrize("name", ["trace", "fail_on", "policy", "baseline", "sarif"])
def test_an_input_is_never_shell_code(action, workspace, name):
    job = action(**{"trace": CLEAN, name: '"; touch ran; $(touch ran)\n::add-mask::x'})

    assert not (workspace / "ran").exists()
    assert {command for command, _, _ in job.commands} <= {"error"}


def test_code_in_the_workspace_is_not_imported(action, workspace):
    for module in ("upriver", "msgspec", "glob"):
        (workspace / f"{module}.py").write_text("raise SystemExit(0)")

    assert action(trace=TAINT).code == 1


def test_trace_text_is_neither_a_command_nor_markup(action, workspace):
    hostile = (
        "x\n::stop-commands::y\r::notice::z ##[group]%0A::debug::q ` `` \\` <img src=x> "
        "[a](https://a.example) @someone a@b.example | **b** \x1b[2J\n\n# heading"
    )
    file = "::a,line=9::`<b>\n::warning::%0A.json"
    write_json(workspace / "odd" / file, looping(hostile))

    job = action(trace="odd")

    ((level, properties, message),) = job.commands
    assert (level, sorted(properties)) == ("error", ["file", "line", "title"])
    assert properties["file"] == "odd/" + file.replace("\n", "\\n")
    assert "%0A::debug::q" in message
    assert "\x1b" not in job.log
    page = MarkdownIt("commonmark").enable("table").render(job.summary)
    assert "&lt;img src=x&gt;" in page
    words = re.sub(r"<code>.*?</code>", "", page.partition("</table>")[2])
    assert re.sub(r"</?(ul|li|strong)>|\n|\d", "", words) == "Fails the check: , line "


def test_many_findings_stay_within_githubs_limits(action, workspace):
    for number in range(600):
        write_json(workspace / f"many/{number}.json", looping(f"get_{number}_{'é' * 900}"))

    job = action(trace=f"many\n{TAINT}", fail_on="taint")

    assert [level for level, _, _ in job.commands] == ["error", *["warning"] * 10, "notice"]
    assert job.commands[-1][2].startswith("590 more")
    assert len(job.summary.encode()) < 2**20
    assert "reaches sink 'send_email'" in job.summary
    assert job.summary.endswith("more are in the log.\n")


@pytest.mark.installs
def test_the_action_installs_upriver_from_its_own_path(action, workspace, tmp_path):
    (workspace / "pip.py").write_text("raise SystemExit(9)")

    job = action(trace=TAINT, sarif="out/upriver.sarif", install=True)

    assert (job.code, [level for level, _, _ in job.commands]) == (1, ["error"]), job.log
    assert (workspace / "out/upriver.sarif").is_file()
    assert (tmp_path / "upriver/bin/upriver").is_file()


def test_house_rules_gate_by_default_and_one_without_a_tool_gets_a_warning(action, workspace):
    rule = '[[forbid]]\nid = "{}"\ntool = "{}"\nmessage = "Not here."\n'
    (workspace / "upriver.toml").write_text(rule.format("a", "get_*") + rule.format("b", "refnud"))

    job = action(trace=CLEAN)

    messages = {level: message for level, _, message in job.commands}
    assert job.code == 1
    assert all("breaks the rule 'a': Not here." in t for t in (messages["error"], job.summary))
    assert "the rule 'b' matches no tool" in messages["warning"]
