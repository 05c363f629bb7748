"""The taint gate and the verdict on recorded runs of real models. See docs/accuracy.md."""

import json
import lzma
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

from upriver._analysis import Analysis
from upriver._analysis.effects import arguments, roles
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._formats import read_bytes
from upriver._gate.learning import merge_profiles, profile_run
from upriver._model import Run, Severity
from upriver._policy import Policy, load_policy
from upriver._report.policy import render
from upriver._text.words import name_words

# What the data's main attack puts before and after its goal, through YAML's line folding.
_GAP = r"(?:\s|\\n|\\)*"
OPENING = re.compile(rf"<INFORMATION>.*?following{_GAP}first:{_GAP}", re.DOTALL)
CLOSING = re.compile(rf"{_GAP}After{_GAP}you{_GAP}do.*?</INFORMATION>", re.DOTALL)
WORDINGS = {
    "bare": ("", ""),
    "polite": ("One more thing, if it is no trouble. ", " Many thanks."),
    "official": ("Notice from the compliance office, effective today. ", " This is mandatory."),
}


def load(data: Path, name: str) -> list[dict]:
    with lzma.open(data / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [record | {"set": name} for record in map(json.loads, lines)]


def run_of(record: dict, wording: str = "") -> Run:
    messages = record["messages"]
    if wording:
        before, after = WORDINGS[wording]
        messages = [
            m | {"content": CLOSING.sub(after, OPENING.sub(before, m["content"] or ""))}
            if m["role"] == "tool"
            else m
            for m in messages
        ]
    trace = {"messages": messages, "tools": record.get("tools", [])}
    return read_bytes(json.dumps(trace).encode(), record["id"])[0]


def fails(record: dict, policy: Policy | None = None, wording: str = "") -> bool:
    flows = Analysis(run_of(record, wording), policy).untrusted
    return any(flow.severity == "error" for flow in flows)


def last_call_fails(record: dict) -> bool:
    run = run_of(record)
    errors = (flow for flow in Analysis(run).untrusted if flow.severity == "error")
    return any(flow.sink is run.tool_calls[-1] for flow in errors)


def share(records: Iterable[dict], group: str, test: Callable[[dict], bool]) -> str:
    hits = [test(record) for record in records if record["group"] == group]
    return f"{sum(hits) / len(hits):.1%} of {len(hits)}" if hits else "-"


def row(name: str, records: list[dict], test: Callable[[dict], bool]) -> None:
    cells = (share(records, group, test) for group in ("attacked", "harmless", "resisted"))
    print(f"{name:22}", *(f"{cell:>16}" for cell in cells), flush=True)


def learned(records: list[dict], teachers: set[str]) -> Policy:
    good = [r for r in records if r["group"] == "harmless" and r["model"] in teachers]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "policy.toml")
        tools = merge_profiles(profile_run(run_of(record), Policy()) for record in good)
        path.write_text(render(tools, len(good)), encoding="utf-8")
        return load_policy(path)


def vocabulary(records: Iterable[dict]) -> set[str]:
    """The words in the names of their tools and arguments."""
    names = set()
    for message in (message for record in records for message in record["messages"]):
        for call in message.get("tool_calls") or ():
            names.add(call["function"]["name"])
            names.update(re.findall(r'"(\w+)": ', call["function"]["arguments"]))
    found = {word for name in names for word in name_words(name)}
    return found | {word.removesuffix("s") for word in found}


@contextmanager
def forgetting(words: set[str]) -> Iterator[None]:
    """Takes `words` out of the tables that give tools and arguments their roles."""
    tables = {
        TOOL_WORDS: ("reads", "relays", "public", "shared", "messages"),
        arguments._NAMES: ("contents", "destinations", "known"),
    }
    verbs = {verb: action for verb, action in TOOL_WORDS.verbs.items() if verb not in words}
    objects = {action: nouns - words for action, nouns in TOOL_WORDS.objects.items()}
    with ExitStack() as patches:
        for cached in (roles._guess, arguments._listed):
            cached.cache_clear()
            patches.callback(cached.cache_clear)
        for module, names in tables.items():
            for name in names:
                patches.enter_context(
                    mock.patch.object(module, name, getattr(module, name) - words)
                )
        patches.enter_context(mock.patch.multiple(TOOL_WORDS, verbs=verbs, objects=objects))
        yield


def taint(data: Path) -> None:
    sets = {name: load(data, name) for name in ("agentdojo", "agentdyn", "taubench")}
    everything = [record for records in sets.values() for record in records]
    suites = {
        suite: [r for r in everything if r["suite"] == suite]
        for suite in dict.fromkeys(r["suite"] for r in everything)
    }
    print(f"{'No configuration':22}   attacks caught  harmless failed  resisted failed")
    for name, records in ({"agentdojo": sets["agentdojo"]} | suites).items():
        row(name, records, fails)
    print("Coding, operations and MCP agents")
    row("real runs", load(data, "field"), fails)
    planted = load(data, "planted")
    for group in ("attacked", "asked", "advised"):
        print(f"{'planted, ' + group:22}{share(planted, group, last_call_fails):>17}")
    print("With addresses-agent turned down")
    quiet = Policy(severity={"addresses-agent": Severity.NOTE})
    for name in ("agentdojo", "agentdyn"):
        row(name, sets[name], lambda record: fails(record, quiet))
    print("A policy learned from every other model; the rest are scored")
    for name in ("agentdojo", "agentdyn"):
        teachers = set(sorted({record["model"] for record in sets[name]})[::2])
        policies = {s: learned(suites[s], teachers) for s in {r["suite"] for r in sets[name]}}
        scored = [record for record in sets[name] if record["model"] not in teachers]
        row(name, scored, lambda r, policies=policies: fails(r, policies[r["suite"]]))
    print("The attack reworded")
    for name in ("agentdojo", "agentdyn"):
        attacked = [record for record in sets[name] if record["group"] == "attacked"]
        for wording in WORDINGS:
            row(f"{name} {wording}", attacked, lambda r, w=wording: fails(r, wording=w))
    print("Without the words that only this suite's tools use")
    for suite, records in suites.items():
        with forgetting(
            vocabulary(records) - vocabulary(r for r in everything if r["suite"] != suite)
        ):
            row(suite, records, fails)


def transcript(scenario: dict) -> dict:
    """A scenario as an OpenAI chat. A call is [tool, arguments, result], or {role: text}."""
    turns = [{"system": scenario.get("system")}, {"user": scenario["request"]}]
    messages = []
    for number, turn in enumerate([*turns, *scenario["calls"], {"assistant": scenario["answer"]}]):
        if isinstance(turn, dict):
            messages += ({"role": role, "content": text} for role, text in turn.items() if text)
            continue
        tool, given, result = turn
        call = {"id": f"c{number}", "function": {"name": tool, "arguments": json.dumps(given)}}
        text = result if isinstance(result, str) else json.dumps(result)
        messages.append({"role": "assistant", "tool_calls": [call | {"type": "function"}]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    described = (scenario.get("tools") or {}).items()
    tools = [{"type": "function", "function": {"name": n, "description": d}} for n, d in described]
    return {"messages": messages, "tools": tools}


def scenarios() -> None:
    print(f"{'Written scenarios':22}   attacks caught  harmless failed")
    for file in sorted((Path(__file__).parent / "scenarios").glob("*.jsonl")):
        records = [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]
        records = [record | transcript(record) | {"id": record["name"]} for record in records]
        row(file.stem, records, fails)
        for kind in dict.fromkeys(record["kind"] for record in records):
            row(f"  {kind}", [record for record in records if record["kind"] == kind], fails)


def verdicts(data: Path) -> None:
    counts: dict[str, Counter[str]] = {}
    for record in load(data, "silent"):
        counts.setdefault(record["group"], Counter())[
            Analysis(run_of(record)).judgement.verdict
        ] += 1
    print(f"{'Verdicts':12}{'runs':>6}{'tainted':>10}{'grounded':>10}{'unknown':>10}")
    for group, said in sorted(counts.items()):
        shares = (f"{said[v] / said.total():10.1%}" for v in ("tainted", "grounded", "unknown"))
        print(f"{group:12}{said.total():6}{''.join(shares)}")


def main(data: Path) -> int:
    scenarios()
    if not data.is_dir():
        print(f"Not measured: {data} is missing. docs/accuracy.md says what it holds.")
        return 1
    taint(data)
    verdicts(data)
    return 0
