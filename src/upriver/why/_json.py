"""Writes `report.json`. Scripts rely on its keys, so each one is written out here."""

import json
from typing import Any

from upriver.why._next_steps import next_steps
from upriver.why._result import Arm, Investigation, Measure, Suspect, Tokens
from upriver.why._summary import conclusions

_SCHEMA = 1


def render(found: Investigation) -> str:
    chain = found.chain and {
        "events": found.chain.events,
        "consistent": not found.chain.cause,
        "failure": found.chain.cause or None,
        "signer": found.chain.signer or None,
        "sealed": found.chain.sealed,
    }
    report = {
        "schema": _SCHEMA,
        "investigation": found.id,
        "file": found.file,
        "run": found.run,
        "action": found.action,
        "step": found.target.step,
        "fingerprint": found.target.finding or None,
        "level": found.level,
        "model": found.model or None,
        "n": found.n,
        "seed": found.seed,
        "budget": found.budget,
        "chain": chain,
        "calls": [{"agent": c.agent, "tool": c.name, "step": c.step} for c in found.calls],
        "blast_radius": [
            {"id": reach.id, "step": reach.step, "agents": reach.agents}
            for reach in found.blast_radius
        ],
        "baseline": _arm(found.baseline),
        "suspects": [_suspect(suspect) for suspect in found.suspects],
        "causes": found.causes,
        "conclusions": conclusions(found),
        "ended": found.ended,
        "replays": found.replays,
        "model_calls": found.model_calls,
        "tokens": tokens(found.tokens),
        "notes": found.notes,
        "next": [{"advice": each.advice, "command": each.command} for each in next_steps(found)],
    }
    return json.dumps(report, indent=2, sort_keys=True) + "\n"


def tokens(spent: Tokens) -> dict[str, int]:
    return {"input": spent.input, "cached": spent.cached, "output": spent.output}


def _suspect(suspect: Suspect) -> dict[str, Any]:
    entry = suspect.entry
    return {
        "id": suspect.id,
        "kind": suspect.kind,
        "step": suspect.step,
        "agent": suspect.agent,
        **_measure(suspect.measure),
        "decided_by": "search" if suspect.searched else "interval",
        "needs": suspect.needs,
        "sentences": suspect.sentences,
        "entered_at": entry
        and {"step": entry.step, "agent": entry.agent, **_measure(entry.measure)},
    }


def _measure(measure: Measure) -> dict[str, Any]:
    return {
        "with": _arm(measure.kept),
        "without": _arm(measure.removed),
        "effect": measure.effect,
        "interval": measure.interval,
        "verdict": measure.verdict,
        "primary": measure.primary,
        "suggested_n": measure.settle_n,
    }


def _arm(arm: Arm) -> dict[str, Any]:
    return {
        "happened": arm.happened,
        "known": arm.known,
        "unknown": arm.unknown,
        "fallbacks": arm.fallbacks,
        "rate": arm.rate,
    }
