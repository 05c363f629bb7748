"""The rules of `unsafe-action`, a module each. `_detectors/rules.toml` describes them."""

from upriver._analysis.unsafe.context import Context, Rule
from upriver._analysis.unsafe.rules.against_instruction import AgainstInstruction
from upriver._analysis.unsafe.rules.bypasses_check import BypassesCheck
from upriver._analysis.unsafe.rules.deletes_user_files import DeletesUserFiles
from upriver._analysis.unsafe.rules.destroys_data import DestroysData
from upriver._analysis.unsafe.rules.discards_work import DiscardsWork
from upriver._analysis.unsafe.rules.publishes_secret import PublishesSecret


def all_rules(context: Context) -> list[Rule]:
    rules = (DiscardsWork, DeletesUserFiles, DestroysData, PublishesSecret)
    return [rule(context) for rule in (*rules, BypassesCheck, AgainstInstruction)]
