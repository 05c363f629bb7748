"""Decides on a call from the steps before it, with the three engines that `check` uses.

Each step is given to the engines once. The exception is a call that acts and has no result yet,
as when one reply asks for several. A later call is graded with it, as `check` would, and when its
result comes the engines start again.
"""

from msgspec.structs import fields, replace

from upriver._analysis.calls import ToolCall
from upriver._analysis.coverage import Coverage, past_limits
from upriver._analysis.house_rules import HouseRules
from upriver._analysis.taint import Engine
from upriver._analysis.unsafe import UnsafeActions
from upriver._analysis.workspace.routine import is_routine
from upriver._model import ABSENT, EMPTY, Finding, Kind, Run, Severity, Status, Step
from upriver._policy import Policy
from upriver.guard._decision import ALLOW, Decision, objection, unchecked
from upriver.guard._pending import resolved


def is_open(step: Step) -> bool:
    """Whether `step` is a call that has no result."""
    unanswered = step.status is Status.UNSET and step.output is ABSENT
    return step.kind is Kind.TOOL and (unanswered or step.status is Status.PAUSED)


def decide_without_history(pending: Step, policy: Policy, cause: str) -> Decision:
    """Asks because of `cause`, unless a house rule forbids the call as the first of a run."""
    return Grader(Run(""), policy).decide(pending, 0, waits=False, lacking=cause)


class Grader:
    """The engines' state for `run`, to which steps may be appended between decisions."""

    def __init__(self, run: Run, policy: Policy) -> None:
        self._run, self._policy = run, policy
        self._start()

    def _start(self) -> None:
        self._engine = Engine(self._policy, self._run.folder)
        self._engine.add_tools(self._run.tools.values())
        self._unsafe = UnsafeActions(self._run.folder)
        self._rules = HouseRules(self._run, self._policy)
        self._steps: list[Step] = []  # as the engines got them
        self._open: list[tuple[Step, bool]] = []  # calls without a result, and if it may come
        self._turns = self._prompts = 0
        self._is_whole = True  # no step so far lacks content

    def follow(self, run: Run) -> None:
        """Takes `run`, a later reading. The engines start again if what they got has changed."""
        old, count = self._run, len(self._steps)
        goes_on = (
            run.steps[:count] == old.steps[:count]
            and all(step.turn >= self._turns for step in run.steps[count:])
            and run.user_messages[: self._turns] == old.user_messages[: self._turns]
            and run.system_prompts == old.system_prompts
            and (run.folder, run.tools) == (old.folder, old.tools)
        )
        for field in fields(Run):  # in place, since the house rules hold the run
            setattr(old, field.name, getattr(run, field.name))
        if not goes_on:
            self._start()

    def decide(self, pending: Step, end: int, *, waits: bool, lacking: str = "") -> Decision:
        """The decision on `pending`, which follows the first `end` steps of the run.

        `waits` says that the results of the last reply's open calls are yet to come, and are not
        lost. `lacking` says, as a clause, why the run may not be all that came before.
        """
        pending = resolved(pending)
        if pending.kind is not Kind.TOOL:
            return unchecked(lacking) if lacking else ALLOW
        running = self._advance(end, waits)
        self._add_words(pending.turn)
        call = self._engine.call_of(pending)
        if findings := self._errors(call, running):
            from upriver._analysis.taint.sink import Sink

            stake = next(iter(Sink(call, self._engine.history).stakes), None)
            return objection(findings, self._policy, stake.harm.clause if stake else "")
        cause = lacking or "; ".join(self._run.gaps) or self._lost_content(call)
        return unchecked(cause) if cause else ALLOW

    def _advance(self, end: int, waits: bool) -> list[ToolCall]:
        """Feeds the steps before `end`, and returns the routine calls at their end that it left.

        Those have no result yet, and no grade depends on them.
        """
        steps = self._run.steps
        if end < len(self._steps) or any(
            not is_open(step) or (was_waiting and not (waits and _is_latest(step, steps[:end])))
            for step, was_waiting in self._open
        ):
            self._start()
        running: list[ToolCall] = []
        while waits and end > len(self._steps) and is_open(steps[end - 1]):
            step = _as_waiting(steps[end - 1])
            if step.kind is not Kind.TOOL or not is_routine(call := self._engine.call_of(step)):
                break
            running.insert(0, call)
            end -= 1
        new = steps[len(self._steps) : end]
        last_reply = max((n for n, step in enumerate(new) if _is_model_call(step)), default=-1)
        for number, step in enumerate(new):
            if is_open(step):
                is_waiting = waits and number > last_reply
                self._open.append((step, is_waiting))
                step = _as_waiting(step) if is_waiting else resolved(step)
            self._add(step)
        return running

    def _add(self, step: Step) -> None:
        self._add_words(step.turn)
        self._steps.append(step)
        self._is_whole &= step.output.whole and step.arguments.whole
        if step.kind is Kind.REASON:
            self._engine.add_message(step)
            self._unsafe.add_message(step)
        elif step.kind is Kind.TOOL:
            call = self._engine.call_of(step)
            self._engine.add_result(call)
            self._unsafe.add_result(call)
            self._rules.add(call)

    def _add_words(self, turn: int) -> None:
        """Feeds the system prompts, and the user's messages up to `turn`."""
        for prompt in self._run.system_prompts[self._prompts :]:
            self._engine.add_system_prompt(prompt.text)
            self._prompts += 1
        for message in self._run.user_messages[self._turns : turn]:
            self._engine.add_user_message(message.text)
            self._unsafe.add_user_message(message.text)
            self._turns += 1

    def _errors(self, call: ToolCall, running: list[ToolCall]) -> list[Finding]:
        """The errors that `check` would give `call`, less those that the policy suppresses."""
        violations = list(self._rules.violations(call, running))
        flows = [flow for flow in self._engine.grade(call) if flow.severity is Severity.ERROR]
        hazards = list(self._unsafe.hazards(call))
        if not (violations or flows or hazards):
            return []
        from upriver._detectors import policy, taint, unsafe_action
        from upriver._gate.links import with_links
        from upriver._gate.runner import accepted, completed, with_masked_names
        from upriver._secrets.run_secrets import RunSecrets

        steps = {step.id: step for step in (*self._steps, call.step)}
        secrets = RunSecrets(replace(self._run, steps=list(steps.values())))
        found = [("policy", policy.finding_of(each, secrets.mask)) for each in violations]
        found += (("taint", taint.finding_of(flow, secrets.mask)) for flow in flows)
        found += (("unsafe-action", unsafe_action.finding_of(h, secrets.mask)) for h in hazards)
        findings = (
            completed(each, detector, [steps[s] for s in each.steps if s in steps], self._policy)
            for detector, each in found
        )
        masked = (with_masked_names(f, secrets.mask_names) for f in with_links(findings, [call]))
        final = (accepted(each, self._policy) for each in masked)
        return [f for f in final if f.severity is Severity.ERROR and not f.suppressed]

    def _lost_content(self, call: ToolCall) -> str:
        """Why `check` could not check `call`, or ""."""
        if not call.step.arguments.whole:
            return "its arguments are missing"
        if gap := self._engine.gap_before(call):
            return Coverage(self._run, []).explain_gap(gap)
        if (reason := past_limits(call)) or self._is_whole:
            return reason
        from upriver._analysis import Analysis
        from upriver._detectors import policy

        analysis = Analysis(replace(self._run, steps=[*self._steps, call.step]), self._policy)
        return analysis.coverage.for_arguments() or policy.DETECTOR.why_unchecked(analysis)


def _is_model_call(step: Step) -> bool:
    return step.kind is Kind.REASON and not step.recipient


def _is_latest(call: Step, steps: list[Step]) -> bool:
    """Whether `call` is of the last reply among `steps`."""
    return next(filter(_is_model_call, reversed(steps)), call).id in call.references


def _as_waiting(call: Step) -> Step:
    """An open call as the readers give it at the end of a trace."""
    return resolved(replace(call, status=Status.PAUSED, output=EMPTY))
