"""A container is imported only for a record with one of its marks, so it must match no other."""

import pkgutil
import subprocess
import sys

import pytest
from formats import sessions
from formats.test_accounting import TRACES

from upriver._formats import containers
from upriver._formats.containers import GENERAL, MARKS, WITH_SIDE_FILES, container_in
from upriver._formats.containers.container import Container


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value:
        yield from objects_in(item) if isinstance(item, dict | list) else ()


@pytest.mark.parametrize("module", MARKS)
def test_no_record_matches_without_a_mark(module):
    marks, matches = MARKS[module], container_in(module).matches
    for record in objects_in(TRACES):
        kept = {key: value for key, value in record.items() if key not in marks}
        assert str(kept.get("type")) in marks or not matches(kept)


def test_every_container_is_listed():
    found = {}
    for each in pkgutil.iter_modules(containers.__path__):
        module = pkgutil.resolve_name(f"{containers.__name__}.{each.name}")
        if isinstance(container := getattr(module, "CONTAINER", None), Container):
            found[each.name] = container
    assert {name for name in found if found[name] not in GENERAL} == set(MARKS)
    with_side_files = {name for name in found if getattr(found[name], "is_side_file", None)}
    assert with_side_files == set(WITH_SIDE_FILES)


def test_a_session_loads_no_other_agents_reader_and_none_of_spans(tmp_path):
    path = tmp_path / "session.jsonl"
    sessions.write(path, sessions.obeying())
    script = f"import sys, upriver; upriver.load({str(path)!r}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    loaded = {name.removeprefix("upriver._formats.") for name in done.stdout.split()}
    assert "containers.claude_code" in loaded
    assert not loaded & {"containers.codex", "containers.inspect_ai", "dialects"}
