"""The other files of Codex's folder: rollouts that a thread refers to, and Codex's own state."""

from pathlib import Path

from upriver._formats.assemble.session import Session
from upriver._formats.io.side_files import SideFiles, lies_beside, search
from upriver._text.json_values import Json, as_dict, as_id

_MAX_FORKS = 32
_OTHER_FILES = (
    *("history.jsonl", "session_index.jsonl", "auth.json", "version.json", "models_cache.json"),
    *("config.json", "installation_id", "log", "tmp", "cache", "skills", "plugins", "memories"),
    *("shell_snapshots", "vendor_imports", "internal_storage.json"),
)


def find_rollout(beside: SideFiles, thread: str) -> tuple[SideFiles, str]:
    """The rollout of `thread`, in the same folder or in another day's; else no name."""
    places = [(beside, "rollout-*")]
    if beside.folders[-4:-3] == ("sessions",):
        places.append((beside.above(3), "*/*/*/rollout-*"))
    endings = (f"-{thread}.jsonl", f"_{thread}.jsonl")
    for files, pattern in places:
        for name in files.glob(pattern):
            if Path(name).name != beside.own_name and name.removesuffix(".zst").endswith(endings):
                return files, name
    return beside, ""


def with_start(
    own: list[tuple[Json, int]], session: Session, beside: SideFiles
) -> list[tuple[Json, int]]:
    """A rollout's `own` records and their lines, with those that it took over from others."""
    part = own
    start: list[tuple[Json, int]] = []
    for _ in range(_MAX_FORKS):
        base = as_dict(as_dict(part[0][0].get("payload")).get("history_base")) if part else {}
        if not base:
            return own[:1] + start + own[1:]
        files, name = find_rollout(beside, as_id(base.get("thread_id")))
        if not name or type(end := base.get("end_ordinal_exclusive")) is not int:
            break
        found = (as_dict(each.value) for each in session.side_records(files, name))
        part = [(r, 1) for r in found if type(r.get("ordinal")) is int and r["ordinal"] < end]
        start = part + start
    session.gap("the thread starts in another rollout, which is missing")
    return own


def is_side_file(file: Path) -> bool:
    """Whether `file` is a subagent's rollout beside its parent's, or holds Codex's own state."""
    if not (file.name.startswith("rollout-") and file.suffix == ".jsonl"):
        return lies_beside(file, _OTHER_FILES, "sessions/*/*/*/rollout-*")
    spawn = rb'\A[^\n]*?"thread_spawn": ?\{[^{}]{0,999}?"parent_thread_id": ?"([\w-]{1,80})"'
    parent = search(file, spawn)
    own = parent and search(file, rb'\A[^\n]*?"id": ?"([\w-]{1,80})"')
    if not (parent and own) or parent == own or not file.stem.endswith(f"-{own.decode()}"):
        return False
    # Only where `Rollout` looks: in an event, or at the start of a call's output.
    keys = rb'"output": ?"\{\\"agent_id\\|"(?:new|agent)_thread_id|"receiver_thread_ids'
    mention = rb'(?:%s)": ?[\\\[]?"(%s)\\?"' % (keys, own)
    parents = file.parent.glob(f"rollout-*-{parent.decode()}.jsonl")
    return any(search(each, mention) for each in parents)
