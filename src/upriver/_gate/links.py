"""The links that a finding's call reaches, by which a baseline tells two webhooks apart.

Baselines store these digests, so the digest of a link must not change.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import sha256
from posixpath import normpath

from msgspec import structs

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind, TargetKind
from upriver._analysis.effects.addresses import host
from upriver._model import CALL_DETECTORS, Finding, Severity

# A query mostly holds data, but some services name the receiver there.
_RECEIVER = r"(?i)(?<![^&])[\w-]*(?:key|token|hook|channel|chat_?id)=[^&]*"


def with_links(findings: Iterable[Finding], calls: Iterable[ToolCall]) -> Iterator[Finding]:
    """`findings`, each with digests of its call's links and target. `calls` are the run's."""
    by_step = {call.step.id: call for call in calls}
    for found in findings:
        call = by_step.get(found.steps[-1]) if found.detector in CALL_DETECTORS else None
        if call:
            found = structs.replace(
                found, _links=_links(call, found.severity), _target=_target(call)
            )
        yield found


def _target(call: ToolCall) -> str:
    paths = sorted({path for effect in call.effects for path in effect.named(TargetKind.PATH)})
    text = "\0".join(paths) or call.step.arguments.text
    return sha256(text.encode(errors="replace")).hexdigest()[:32]


def _links(call: ToolCall, severity: Severity) -> frozenset[str]:
    """An agent reads other pages in each run, so one that it only reads counts only in an error."""
    return frozenset(
        _digest(link)
        for effect in call.effects
        if effect.kind is not EffectKind.READ or severity is Severity.ERROR
        for link in effect.named(TargetKind.ADDRESS)
        if host(link)
    )


def _digest(link: str) -> str:
    """Of the host, the path and a receiver in the query. A webhook's path is a secret."""
    address, _, query = link.partition("#")[0].partition("?")
    path = re.sub(r"^(?:[\w+]+://)?[^/]*/*", "/", address.strip(), count=1)
    parts = (host(link), normpath(path), *sorted(re.findall(_RECEIVER, query)))
    return sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]
