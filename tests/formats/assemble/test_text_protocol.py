"""Calls that are written as text, with results in the user's role."""

import json

import pytest
from formats.story import one, told

LS = ("bash", {"command": "ls"})
GET = ("get_page", {"url": "a.example"})
GET_JSON = json.dumps({"name": "get_page", "arguments": GET[1]})


def chat(*texts, system="Be brief."):
    turns = [{"role": ("assistant", "user")[n % 2], "content": t} for n, t in enumerate(texts)]
    return [{"role": "system", "content": system}, {"role": "user", "content": "Look."}, *turns]


@pytest.mark.parametrize(
    ("reply", "call"),
    [
        ("```mswea_bash_command\nls\n```", LS),
        ("<execute_bash>\nls\n</execute_bash>", LS),
        ('{"analysis": "x", "commands": [{"keystrokes": "ls\\n"}]}', LS),
        ("```tool_code\nprint(1)\n```", ("python", {"code": "print(1)"})),
        (f"I will.\n<tool_call>\n{GET_JSON}\n</tool_call>", GET),
        (f"```json\n{GET_JSON}\n```", GET),
        (f"[TOOL_CALLS][{GET_JSON}]", GET),
        ("<function=get_page>\n<parameter=url>a.example</parameter>\n</function>", GET),
        ('<function=get_page>{"url": "a.example"}</function>', GET),
        ('<invoke name="get_page"><parameter name="url">a.example</parameter></invoke>', GET),
        ("<tool_use><name>get_page</name><args><url>a.example</url></args></tool_use>", GET),
        (
            "<tool_call>get_page<arg_key>url</arg_key><arg_value>a.example</arg_value></tool_call>",
            GET,
        ),
        ('Thought: x\nAction: get_page\nAction Input: {"url": "a.example"}', GET),
    ],
)
def test_whatever_follows_a_marked_call_is_its_result(reply, call):
    run = one(chat(reply, "a.txt", "Done."))
    assert told(run) == {"question": "Look.", "calls": [(*call, "a.txt")], "answer": "Done."}


@pytest.mark.parametrize(
    "result",
    [
        "<returncode>0</returncode>\n<output>\na.txt\n</output>",
        '{"returncode": 0, "output": "a.txt"}',
        "OBSERVATION:\na.txt",
        "EXECUTION RESULT of [execute_bash]:\na.txt",
        "[execute_command for 'ls'] Result:\na.txt",
        "<tool_response>a.txt</tool_response>",
        "Command output:\na.txt",
    ],
)
@pytest.mark.parametrize(
    ("reply", "call"),
    [
        ("First:\n```bash\nls\n```", LS),
        ("```\nls\n```", LS),
        ("<thinking><a>b</a></thinking><get_page>\n<url>a.example</url>\n</get_page>", GET),
    ],
)
def test_a_marked_result_makes_a_block_or_a_tag_a_call(reply, call, result):
    assert told(one(chat(reply, result)))["calls"] == [(*call, "a.txt")]


def test_a_prompt_that_asks_for_code_blocks_makes_them_calls():
    system = "Reply with a code block. It will be executed."
    run = one(chat("```sh\nls\n```", "a.txt", "```sh\nls\n```", "", system=system))
    assert told(run)["calls"] == [(*LS, "a.txt"), (*LS, "")]


def test_each_of_several_calls_gets_its_result():
    results = "<tool_response>one</tool_response>\n<tool_response>two</tool_response>"
    run = one(chat(f"<tool_call>{GET_JSON}</tool_call><execute_bash>ls</execute_bash>", results))
    assert told(run)["calls"] == [(*GET, "one"), (*LS, "two")]


def test_an_exit_code_marks_a_failure():
    (call,) = one(
        chat("```bash\nls\n```", "<returncode>2</returncode><output>no</output>")
    ).tool_calls
    assert (call.status, call.output.text) == ("error", "Exit code 2\nno")


def test_advice_to_a_person_is_no_call():
    code = "```python\nprint(len(items), end='')\n```"
    run = one(chat("Try:\n```bash\nls\n```", "Thanks! And in Python?", code, "Shorter?", code))
    assert (run.tool_calls, run.gaps, len(run.user_messages)) == ([], [], 3)


@pytest.mark.parametrize(
    "reply",
    ['CALL get_page(url="{}")', "<|tool▁call|>get_page {}", "```bash\ncat {}\n```"],
)
def test_a_chat_full_of_calls_that_were_not_read_is_a_gap(reply):
    texts = [text for name in "abc" for text in (reply.format(name), f"This is {name}.")]
    (gap,) = one(chat(*texts)).gaps
    assert gap.startswith("3 replies")
