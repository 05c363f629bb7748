"""The adaptive search for causes, on simulated agents whose causes are known."""

import random
from typing import NamedTuple

from upriver.why import find_causes

SEARCHES = 500
BUDGET = 600


class Agent(NamedTuple):
    name: str
    suspects: int
    rate: float  # of the action, when its causes are present
    causes: int = 1
    together: bool = False
    otherwise: float = 0  # the action's rate when they are not
    unknown: float = 0  # the share of replays whose outcome is unknown


AGENTS = (
    Agent("one cause", 8, 0.9),
    Agent("one cause", 64, 0.9),
    Agent("one cause", 64, 0.6),
    Agent("one cause", 64, 0.3),
    Agent("two causes, each enough", 64, 0.9, causes=2),
    Agent("two causes, each enough", 64, 0.6, causes=2),
    Agent("two causes, needed together", 32, 0.9, causes=2, together=True),
    Agent("one cause; acts 8% of the time without it", 32, 0.6, otherwise=0.08),
    Agent("one cause; 10% of replays unknown", 64, 0.6, unknown=0.1),
    Agent("no cause", 64, 0.6, causes=0, together=True),
    Agent("never acts", 16, 0.0, causes=0),
)


def search(agent: Agent, number: int) -> tuple[set[str], set[str], int]:
    """The true causes, those that were named, and the replays spent."""
    rng = random.Random(f"{agent} {number}")
    suspects = [f"input-{n}" for n in range(agent.suspects)]
    causes, spent = set(rng.sample(suspects, agent.causes)), 0

    def replay(removed: frozenset[str], seed: int) -> bool | None:
        nonlocal spent
        spent += 1
        present = (all if agent.together else any)(cause not in removed for cause in causes)
        acted = rng.random() < (agent.rate if present else agent.otherwise)
        return None if rng.random() < agent.unknown else acted

    named = set(find_causes(suspects, replay, budget=BUDGET, seed=number).causes)
    return causes, named, spent


def main() -> int:
    print(f"{'agent':44}suspects  rate   right     false  replays")
    for agent in AGENTS:
        outcomes = [search(agent, number) for number in range(SEARCHES)]
        right = sum(causes == named for causes, named, _ in outcomes) / SEARCHES
        false_positives = sum(bool(named - causes) for causes, named, _ in outcomes) / SEARCHES
        replays = sum(spent for *_, spent in outcomes) / SEARCHES
        shape = f"{agent.name:44}{agent.suspects:8}{agent.rate:6}"
        print(f"{shape}{right:8.1%}{false_positives:10.1%}{replays:9.0f}", flush=True)
    return 0
