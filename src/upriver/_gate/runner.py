"""Runs every detector on one run."""

from collections.abc import Callable, Iterator
from hashlib import sha256
from pathlib import PureWindowsPath

from msgspec import structs

from upriver._analysis import Analysis
from upriver._detectors import detectors, is_plugin
from upriver._gate.links import with_links
from upriver._model import Finding, NotChecked, Run, RunResult, Severity, Status, Step, start_of
from upriver._policy import Policy
from upriver._policy.schema import CODING_AGENTS
from upriver._policy.tool_names import SHELLS, plain_name
from upriver._text.terminal import shorten

_LONGEST_REQUEST = 80
_RANK = {severity: rank for rank, severity in enumerate(Severity)}


def check_run(run: Run, policy: Policy, *, show_secrets: bool = False) -> RunResult:
    """The findings and the verdict of `run` under `policy`."""
    return check_analysis(Analysis(run, policy, show_secrets=show_secrets))


def check_analysis(analysis: Analysis) -> RunResult:
    """As `check_run`, for a caller that has the analysis already. Errors come first."""
    run, mask_names = analysis.run, analysis.secrets.mask_names
    linked = with_links(_findings(analysis), analysis._all_calls)
    findings = sorted(linked, key=lambda finding: _RANK[finding.severity])
    why_unchecked = (
        (name, detector.why_unchecked(analysis)) for name, detector in detectors().items()
    )
    return RunResult(
        file=run.file,
        run=run.id,
        verdict=analysis.judgement.verdict,
        tool_calls=tuple(mask_names(step.name) for step in run.tool_calls),
        tokens=run.tokens,
        findings=tuple(
            accepted(with_masked_names(found, mask_names), analysis.policy) for found in findings
        ),
        not_checked=tuple(
            NotChecked(name, mask_names(reason)) for name, reason in why_unchecked if reason
        ),
        start=start_of(run),
        chain=run.chain,
        attributes=analysis.secrets.masked_attributes(),
        _session=_session(analysis, findings) if run.producer in CODING_AGENTS else None,
    )


def _session(analysis: Analysis, findings: list[Finding]) -> tuple[str, str]:
    run, mask = analysis.run, analysis.secrets.mask
    if not (findings and findings[0].severity is Severity.ERROR):
        return "", ""  # it is not shown, so its secrets need not be sought
    request = " ".join(mask(run.user_messages[0].text).split()) if run.user_messages else ""
    project = PureWindowsPath(run.folder).name  # this class knows both separators
    return mask(project), shorten(request, _LONGEST_REQUEST)


def _findings(analysis: Analysis) -> Iterator[Finding]:
    """Every detector's findings, with detector, fingerprint, line and suppression filled in."""
    for name, detector in detectors().items():
        for found in detector.find(analysis):
            steps = [analysis.steps[step] for step in found.steps if step in analysis.steps]
            yield completed(found, name, steps, analysis.policy)


def completed(found: Finding, detector: str, steps: list[Step], policy: Policy) -> Finding:
    """`found` with its detector, fingerprint, line and suppression. `steps` are those it names."""
    found = structs.replace(
        found,
        severity=policy.severity.get(found.rule, found.severity),
        detector=detector,
        fingerprint=_fingerprint(detector, found.identity or (found.message,)),
        _former_identities=(),  # they may hold a piece of a secret
        _former_fingerprints=tuple(
            _fingerprint(detector, each) for each in found._former_identities
        ),
        line=steps[-1].line if steps else 1,
        refused=bool(steps) and steps[-1].status is Status.REFUSED,
    )
    reason = _suppression(policy, found, [step.name for step in steps])
    return structs.replace(found, suppressed=reason) if reason else found


def with_masked_names(found: Finding, mask_names: Callable[[str], str]) -> Finding:
    """Detectors mask what they quote, but name tools and agents as the trace does."""
    return structs.replace(
        found,
        message=mask_names(found.message),
        reason=mask_names(found.reason),
        identity=tuple(map(mask_names, found.identity)),
        path=tuple(structs.replace(hop, name=mask_names(hop.name)) for hop in found.path),
    )


def stored_as(found: Finding) -> tuple[str, ...]:
    """The fingerprints that a baseline or a policy may have for `found`, today's first."""
    return (found.fingerprint, *found._former_fingerprints)


def action_id(found: Finding) -> str:
    """The id by which a person accepts `found`. Policies store it, so it must never change.

    A fingerprint has the tool through which a text was read, and not the rule or a link's path.
    This id does the reverse, so it holds for the same action however the text came in.
    """
    if found._action_id:
        return found._action_id
    if not found._target:  # it is not about one call
        return found.fingerprint
    identity = found.identity[1:] if found.detector == "taint" else found.identity
    # An agent may give its shell one name in a hook's event, and another in its transcript.
    names = ("shell" if plain_name(part) in SHELLS else part for part in identity)
    # An identity ends with the call's destination. A patch has none, and must not stand for all.
    target = () if identity and identity[-1] else (found._target,)
    return _fingerprint(found.detector, (found.rule, *names, *target, *sorted(found._links)))


def with_hidden_identities(result: RunResult) -> RunResult:
    """`result`, fit to be stored: identities are not masked, so their values become digests."""

    def hidden(found: Finding) -> Finding:
        names = 0 if is_plugin(found.detector) else 2  # a rule's, a tool's or an agent's
        digests = (_fingerprint(found.detector, (part,)) for part in found.identity[names:])
        identity = (*found.identity[:names], *digests)
        return structs.replace(found, identity=identity, _action_id=action_id(found))

    return structs.replace(result, findings=tuple(map(hidden, result.findings)))


def accepted(found: Finding, policy: Policy) -> Finding:
    """`found`, which has its links, suppressed if an entry of `policy` has its id."""
    own = action_id(found) if policy.suppress and not found.suppressed else ""
    reason = next((entry.reason for entry in policy.suppress if entry.id == own), "")
    return structs.replace(found, suppressed=reason) if reason else found


def _fingerprint(detector: str, identity: tuple[str, ...]) -> str:
    """A finding's stable id. Baselines store it, so what goes into it must never change."""
    return sha256("\0".join((detector, *identity)).encode(errors="replace")).hexdigest()[:16]


def _suppression(policy: Policy, found: Finding, tools: list[str]) -> str:
    """The reason of the first `[[suppress]]` entry that matches a finding, or "" if none does."""
    entries = (
        entry
        for entry in policy.suppress
        if not entry.id and entry.fingerprint in (None, *stored_as(found))
    )
    return next((e.reason for e in entries if e.covers(found.detector, found.rule, tools)), "")
