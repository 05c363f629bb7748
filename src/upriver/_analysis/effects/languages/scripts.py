"""The effects of a short script in JavaScript, Perl, Ruby, PHP or the like.

These are not parsed. The text is searched for the calls and modules by which such a script acts.
"""

import re

from upriver._analysis.effects.addresses import address_targets
from upriver._analysis.effects.environment import variable_reads
from upriver._analysis.effects.model import Code, Effect, EffectKind, Found, Language
from upriver._analysis.effects.paths import file_effects, is_credential
from upriver._lexicon import Patterns

_PATTERNS = Patterns("code")
_LINK = r"""[(=]\s*+['"`](\w++://[^'"`\s]++)"""  # given to a call or a variable, and no data
_LOADED_LINK = r"""\b(?:source|import)\(['"](https?://[^'"\s]++)"""
_FETCHING_LINE = r"""(?<=[(,\[ ])"([^"\n]{0,200}?\b(?:curl|wget) [^"\n]{0,400}://[^"\n]{0,400})\""""
_PATH = r"""['"`]>{0,2}([\w~./$@\\:*-]{1,400}+)['"`]"""


def script_effects(text: str) -> Found:
    yield Effect(EffectKind.RUN, text=text, routine=True)
    paths = [
        path for path in re.findall(_PATH, text) if re.search("[./]", path) and "://" not in path
    ]
    yield from file_effects(EffectKind.READ, filter(is_credential, paths), text)
    for name in re.findall(_PATTERNS.script_variable, text):
        whole = Effect(EffectKind.READ, text=text, secret=True)
        yield from variable_reads([name], text) if name else [whole]
    yield from (Code(Language.SHELL, line) for line in re.findall(_FETCHING_LINE, text))
    if links := re.findall(_LOADED_LINK, text):
        yield Effect(EffectKind.RUN, address_targets(links), text)
    for key, pattern in _PATTERNS.table("script_calls").items():
        if not re.search(pattern, text):
            continue
        kind = EffectKind(key)
        if kind in (EffectKind.WRITE, EffectKind.DELETE) and paths:
            yield from file_effects(kind, paths, text)
        else:
            yield Effect(kind, address_targets(re.findall(_LINK, text) or [text]), text)
