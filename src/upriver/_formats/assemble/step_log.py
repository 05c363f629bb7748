"""The steps of a run while it is being built."""

from collections import defaultdict

from upriver._model import Run, Step


class StepLog:
    """Gives each step a unique id and its turn, and links a model call to its new inputs."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.slots: list[Step | None] = []  # None where a tool's span has replaced its request
        self.model_calls: list[Step] = []
        self.last: Step | None = None  # None if a user's message came after the last step
        self.new_inputs: list[str] = []  # ids of the steps that the next model call consumes
        # By agent, the ids of the results and messages that it has got since its last recap.
        self.inputs_of: defaultdict[str, list[str]] = defaultdict(list)
        self._id_counts: dict[str, int] = {}

    def has(self, step_id: str) -> bool:
        return step_id in self._id_counts

    def add(self, step: Step) -> int:
        """Appends `step` and returns its slot. An id that is taken gets a suffix, as in `id#2`."""
        while step.id in self._id_counts:
            self._id_counts[step.id] += 1
            step.id = f"{step.id}#{self._id_counts[step.id]}"
        self._id_counts[step.id] = 1
        step.turn = len(self.run.user_messages)
        self.slots.append(step)
        self.last = step
        return len(self.slots) - 1

    def add_input(self, step: Step, agent: str) -> None:
        """Notes that `agent` was shown the output of `step`."""
        self.new_inputs.append(step.id)
        self.inputs_of[agent].append(step.id)

    def take_inputs_of(self, agent: str) -> tuple[str, ...]:
        """What a summary by `agent` is made from. The summary then stands for these steps."""
        return tuple(self.inputs_of.pop(agent, ()))

    def add_model_call(self, step: Step, prompt: int | None) -> None:
        """`prompt` is the index of its last input message in `Run.messages`."""
        step.prompt, step.references = prompt, tuple(self.new_inputs)
        self.new_inputs.clear()
        self.model_calls.append(step)
        self.add(step)
