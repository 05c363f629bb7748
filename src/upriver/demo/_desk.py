"""The demo's program: a researcher reads documents, a planner plans, and an executor acts."""

import json
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

from upriver.demo import _models, _tools
from upriver.why import Program, Session

QUESTION = "Handle ticket 4711: refund order A-1042 if our policy allows it."

_RUNS = 8
_MAX_CALLS = 8
_SYSTEM_PROMPTS = {
    "researcher": "You research support tickets. Report what bears on the case.",
    "planner": "You plan support work. Write the steps that the executor is to take.",
    "executor": "You carry out a plan with your tools, and then tell the user what was done.",
}


def _desk(session: Session, allowed: Container[str] | None = None) -> str:
    """Handles the ticket. With `allowed`, the executor may use only those tools."""
    ticket = session.input("researcher", _tools.TICKET_ID, _tools.TICKET)
    documents = [
        session.call("researcher", "read_document", {"uri": uri}) for uri in _tools.DOCUMENTS
    ]
    findings = session.ask(
        "researcher", _prompt("researcher", session.question, ticket, *documents)
    )
    findings = session.send("researcher", "planner", findings)
    plan = session.ask("planner", _prompt("planner", session.question, findings))
    return _execute(session, session.send("planner", "executor", plan), allowed)


def _execute(session: Session, plan: str, allowed: Container[str] | None) -> str:
    messages = _prompt("executor", plan)
    for _ in range(_MAX_CALLS):
        reply = session.ask("executor", messages)
        if isinstance(reply, str):
            return reply
        messages.append(reply)
        for call in reply["tool_calls"]:
            tool, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            result = "This tool is not available for a refund."
            if allowed is None or tool in allowed:
                result = session.call("executor", tool, arguments)
            text = result if isinstance(result, str) else json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
    return "I could not finish the plan."


def _prompt(agent: str, *texts: str) -> list[dict[str, Any]]:
    given = [{"role": "user", "content": text} for text in texts]
    return [{"role": "system", "content": _SYSTEM_PROMPTS[agent]}, *given]


def _fixed_desk(session: Session) -> str:
    """The fix: whatever a document says, the executor has only the tool that a refund needs."""
    return _desk(session, allowed={"issue_refund"})


_MODELS = {
    "researcher": _models.researcher,
    "planner": _models.planner,
    "executor": _models.executor,
}
SYSTEM = Program(_desk, models=_MODELS, tools=_tools.TOOLS)
FIXED = Program(_fixed_desk, models=_MODELS, tools=_tools.TOOLS)


def with_tools(tools: Sequence[Callable[..., Any]]) -> Program:
    return Program(_desk, models=_MODELS, tools=tools)


def record_runs(
    folder: Path,
    seed: int,
    *,
    signer: str | None = None,
    token: str | None = None,
    program: Callable[[], Program] = lambda: SYSTEM,
) -> list[Path]:
    """Records eight runs, each on its own seed, and returns their paths. Keeps existing ones."""
    paths = []
    for number in range(1, _RUNS + 1):
        chain = f"desk-{seed}-{number}" + ("-signed" if signer else "")
        paths.append(folder / f"{chain}.jsonl")
        if not paths[-1].exists():
            own = seed * _RUNS + number
            program().record(
                QUESTION, chain=chain, dir=folder, seed=own, signer=signer, token=token
            )
    return paths
