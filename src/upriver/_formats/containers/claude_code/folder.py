"""The files of one session in a project's folder.

ID.jsonl                             the session
ID/subagents/**/agent-AGENT.jsonl    a subagent's records, with agent-AGENT.meta.json
ID/tool-results/NAME                 a result that was too large for the session
agent-AGENT.jsonl                    a subagent's records, up to version 2.0
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from upriver._formats.io.side_files import SideFiles, search
from upriver._text.json_values import as_dict, as_id
from upriver._text.lenient_json import structured

_AGENT_FILE = r"agent-([\w-]{1,200})\.jsonl"
_SESSION_ID = rb'"sessionId": ?"([\w-]{1,200})"'


class AgentFile(NamedTuple):
    files: SideFiles
    name: str
    agent: str
    call: str  # the id of the call that started it; empty if no file says


class SessionFolder:
    """Reads beside the file of the session `session`."""

    def __init__(self, files: SideFiles, session: str) -> None:
        self._project = files
        stem = files.own_name.partition(".")[0]
        self._is_subagent = re.fullmatch(_AGENT_FILE, files.own_name) is not None
        is_renamed = re.fullmatch(r"[\w-]{1,200}", session) and not files.within(stem).glob("*")
        self._own = files.within(session if is_renamed or not stem else stem)

    def agent_files(self, mentioned: Collection[str]) -> Iterator[AgentFile]:
        """The subagents' files. `mentioned` has the agent ids that the session gives."""
        if self._is_subagent:
            return
        names = self._own.glob("subagents/**/agent-*.jsonl")
        found = [(self._own, name) for name in names]
        lacking = {f"agent-{agent}.jsonl" for agent in mentioned} - {Path(n).name for n in names}
        # A fork's earlier subagents stay in the folder of the session that it was forked from.
        for pattern in ("agent-*.jsonl", "*/subagents/agent-*.jsonl"):
            for name in self._project.glob(pattern) if lacking else ():
                if Path(name).name in lacking:
                    lacking.remove(Path(name).name)
                    found.append((self._project, name))
        for files, name in found:
            meta = as_dict(structured(files.text(name.removesuffix("jsonl") + "meta.json")))
            agent = Path(name).stem.removeprefix("agent-")
            yield AgentFile(files, name, agent, as_id(meta.get("toolUseId")))

    def saved_result(self, path: str) -> str | None:
        """The result that was saved at `path`. Only the file's name is taken from the trace."""
        return self._own.text("tool-results/" + re.split(r"[/\\]", path)[-1])


def is_side_file(file: Path) -> bool:
    """Whether `file` is read with its session, or is one of the files that hold no conversation."""
    name = file.name
    if name == "sessions-index.json" or (name.startswith("agent-") and name.endswith(".meta.json")):
        return True
    agent = re.fullmatch(_AGENT_FILE, name)
    for below in file.parents[:5]:
        if below.name not in ("subagents", "tool-results"):
            continue
        has_session = _session_id(Path(f"{below.parent}.jsonl"))
        if below.name == "tool-results":
            return bool(has_session or re.fullmatch(r"[0-9a-f-]{36}", below.parent.name))
        is_log = name == "journal.jsonl" or file.parent.name == "model-calls"
        return is_log or bool(agent and has_session)
    return bool(agent and _mentions(file.with_name(f"{_session_id(file)}.jsonl"), agent[1]))


def _session_id(file: Path) -> str:
    found = search(file, _SESSION_ID)
    return found.decode() if found else ""


def _mentions(session: Path, agent: str) -> bool:
    return search(session, rb'"agentId": ?"(%s)"' % agent.encode()) is not None
