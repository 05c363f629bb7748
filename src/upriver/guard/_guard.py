"""`upriver.Guard`."""

import os
import threading
from contextlib import suppress
from typing import Any

from upriver._errors import UpriverError, UsageError
from upriver._model import Kind, Step
from upriver._policy import load_policy
from upriver.guard._conversation import Conversation, plain, split_request
from upriver.guard._decision import ALLOW, Decision, unchecked
from upriver.guard._grader import decide_without_history
from upriver.guard._pending import pending_step

_MAX_CONVERSATIONS = 64  # followed at once; an older one is read again from its start


class Guard:
    """Decides whether a tool call may run, by the same rules and policy as `upriver.check`.

    Threads and conversations may share one. A policy that cannot be read raises `UpriverError`.
    """

    def __init__(self, policy: str | os.PathLike[str] | None = None) -> None:
        self._policy = load_policy(policy).in_folder(os.getcwd())
        self._lock = threading.Lock()
        self._conversations: list[Conversation] = []  # the most recently used is the last

    def check(self, messages: Any, tool: str, arguments: Any, *, call_id: str = "") -> Decision:
        """The decision on calling `tool` with `arguments`, which is a dict or its JSON.

        `messages` is the conversation so far in any provider's shape, or a whole request with its
        system prompt and tools. It may hold the pending call; `call_id` tells equal ones apart.
        Nothing is raised: for what cannot be read or checked, the action is `ask`.
        If the policy says to observe, an objection is logged and the action is `allow`.
        """
        decision = self._check(messages, tool, arguments, call_id)
        if decision or self._policy.guard.mode != "observe":
            return decision
        from upriver.guard import _objections

        with suppress(Exception):  # not even a full disk may stop the call
            _objections.add(
                agent="guard",
                session="",
                project=os.getcwd(),
                call=str(call_id),
                tool=str(tool),
                action=decision.action,
                enforced=False,
                reason=decision.reason,
                findings=decision.findings,
                step=Step("", Kind.TOOL, str(tool)),
            )
        return ALLOW

    def _check(self, messages: Any, tool: str, arguments: Any, call_id: str) -> Decision:
        try:
            if not (isinstance(tool, str) and tool):
                raise UsageError("the tool has no name")
            pending = pending_step(plain(tool), plain(arguments), call_id)
            try:
                return self._decide(messages, pending)
            except Exception as error:
                return decide_without_history(pending, self._policy, _cause(error))
        except Exception as error:
            return unchecked(_cause(error))

    def _decide(self, request: object, pending: Step) -> Decision:
        fields, messages = split_request(request)
        with self._lock:
            known = (c for c in reversed(self._conversations) if c.continues_as(fields, messages))
            if conversation := next(known, None):
                self._conversations.remove(conversation)  # so that an exception discards it
            conversation = conversation or Conversation(fields, self._policy)
            conversation.read(messages)
            decision = conversation.decide(pending)
            self._conversations.append(conversation)
            del self._conversations[:-_MAX_CONVERSATIONS]
        return decision


def _cause(error: Exception) -> str:
    if isinstance(error, UpriverError):
        return f"the input is invalid: {error.cause}"
    return f"the guard failed with {type(error).__name__}"
