"""`serve --check`: checks each chain as it is recorded, and reports each gating finding once.

An append only notes its chain in the `Schedule` and the `Backlog`. One thread takes the chains that
are due, has a `Worker` process check them, and passes on what `ReportedFindings` does not know. So
a slow check, a crash in one and a reader that is stuck all leave the appends alone.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType

from upriver._errors import InputError, UpriverError
from upriver._gate.gate import Gate
from upriver._ledger.event import Event
from upriver._ledger.paths import chain_path
from upriver._ledger.verifier import ChainVerifier
from upriver._model import Finding, RunResult, Severity, Verdict
from upriver._policy import Policy
from upriver._recorder.live.backlog import Backlog
from upriver._recorder.live.reported import ReportedFindings
from upriver._recorder.live.schedule import Schedule
from upriver._recorder.live.worker import Worker
from upriver._recorder.telemetry import UNTRACED

_LAST_CHECKS_SECONDS = 20  # on stopping; Kubernetes kills a process after 30
_KNOWN_REASONS = 1000


class LiveCheck:
    """A context manager. On leaving it, the chains that still wait are checked at once."""

    def __init__(
        self,
        folder: Path,
        policy: Policy,
        gate: Gate,
        alert: Callable[[RunResult, Finding], None],
        log: Callable[[str], None],
    ) -> None:
        self._folder = folder
        self._gate = gate
        self._alert = alert
        self._log = log
        self._schedule = Schedule()
        self._backlog = Backlog(folder)
        self._worker = Worker(policy)
        self._reported = ReportedFindings()
        self._reasons: set[str] = set()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @contextmanager
    def appending(self, chain_id: str, events: Sequence[Event]) -> Iterator[None]:
        """Put it around each append. It does not wait for a check."""
        if chain_id == UNTRACED:
            yield
            return
        try:
            with self._backlog.appending(chain_id):
                yield
        finally:  # an append whose seal failed has stored its events
            self._schedule.note(chain_id, has_ended=any(map(_ends_run, events)))

    def __enter__(self) -> "LiveCheck":
        self._worker.start()
        self._thread.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._schedule.close()
        self._thread.join(_LAST_CHECKS_SECONDS)
        if self._thread.is_alive():
            left = self._schedule.clear() + 1
            self._log(f"upriver: {left} chain(s) were not checked, and wait for the next start")
        self._worker.stop()

    def _run(self) -> None:
        self._resume()
        while (chain_id := self._schedule.take()) is not None:
            path = chain_path(self._folder, chain_id)
            has_ended = self._schedule.has_ended(chain_id)
            try:
                with self._backlog.checking(chain_id):
                    if path.exists():  # its first append may have been refused
                        self._report(path, self._worker.check(path), has_ended)
            except UpriverError as error:
                self._log(f"upriver: could not check {path}: {error.detail}")
            except Exception as error:  # as from a closed pipe; later chains may fare better
                self._log(f"upriver: could not report on {path}: {error!r}")

    def _resume(self) -> None:
        """Schedules the chains that an earlier receiver left unchecked."""
        for chain_id in self._backlog.chains():
            with suppress(InputError):  # the file is named after no chain
                has_ended = _holds_end(chain_path(self._folder, chain_id))
                self._schedule.note(chain_id, has_ended=has_ended)

    def _report(self, path: Path, results: list[RunResult], has_ended: bool) -> None:
        failures = [(run, f) for run in results for f in failures_of(run, self._gate, has_ended)]
        with self._reported.new_among(path, failures) as new:
            for run, finding in new:
                self._alert(run, finding)
        for run in results:
            for entry in self._gate.not_checked(run):
                # A producer with its content switched off would give this for every run.
                reason = f"{entry.detector}: {entry.reason}"
                if reason not in self._reasons:
                    if len(self._reasons) == _KNOWN_REASONS:
                        self._reasons.clear()
                    self._reasons.add(reason)
                    self._log(f"upriver: run {run.run}: could not check {reason}")


def failures_of(run: RunResult, gate: Gate, has_ended: bool) -> list[Finding]:
    """What to alert on in a run that may still go on: gating findings, and a broken chain."""
    failures = list(filter(gate.fails_on, run.findings))
    if not has_ended and run.verdict is Verdict.UNKNOWN:
        # With no answer yet, the agent may still retry a failed call or tell the user.
        failures = [found for found in failures if found.detector != "swallowed-error"]
    if run.chain and run.chain.cause:
        failures.append(Finding(Severity.ERROR, run.chain.cause, (), detector="chain"))
    return failures


def _holds_end(chain: Path) -> bool:
    try:
        return any(map(_ends_run, ChainVerifier(chain).read_file()))
    except (OSError, UpriverError):
        return False  # its check will say why


def _ends_run(event: Event) -> bool:
    """Whether `event` is a trace's root span, or the answer of a run that the SDK records."""
    span = (event.input or {}).get("span")
    if event.type == "span" and isinstance(span, dict):
        return not str(span.get("parentSpanId") or "").strip("0")
    return event.type == "decision"
