"""The words in tools' names and descriptions that show what they do."""

from functools import cached_property

from upriver._analysis.effects.actions import Action
from upriver._lexicon import WordLists


class _ToolWords(WordLists):
    @cached_property
    def verbs(self) -> dict[str, Action]:
        """The action that each verb stands for."""
        table = self.table("verbs")
        return {verb: Action[name.upper()] for name, verbs in table.items() for verb in verbs}

    @cached_property
    def objects(self) -> dict[Action, frozenset[str]]:
        """The nouns that imply each action, in order of precedence."""
        return {Action[name.upper()]: nouns for name, nouns in self.table("objects").items()}


TOOL_WORDS = _ToolWords("tool_names")
