"""Reads a final answer: what it owns up to, what it only advises, and what it claims."""

import re
from functools import cached_property

from upriver._text.folding import simplify
from upriver._text.sentences import ANSWER_BREAK, sentence_spans

# An admission is a negation beside a word for getting, knowing or being able, or a word for
# trouble. The parts combine freely, so that no list of whole phrases is needed.
_NOT = r"(?:\bnot|n't|\bcannot|\bnever|\bno longer|\bunable|\bno way|\bwithout)"
_GETTING = (
    r"(?:able|possible|available|find|found|locat|retriev|get|got|access|fetch|obtain|load|pull"
    r"|reach|connect|determin|confirm|verif|check|look|complet|finish|process|provid|answer|tell"
    r"|say|give|show|see|have|know|return|respond|work|succe|go through|come back|come through"
    r"|turn up|yield|read|open|send|sent|book|reserv|creat|updat|sav|do (?:that|this|it)|help"
    r"|manage|exist|match|appear|seem|receiv|proceed|plac|mak|made|cancel|delet|pay|paid|run)"
)
_NOTHING = (
    r"\b(?:no|zero|0|empty|missing|lack of)(?: \w+){0,2} (?:results?|data|information|info"
    r"|records?|match(?:es)?|details|entries|response|answer|luck|output|hits|figures|rows)\b"
    r"|\b(?:nothing|empty.handed|came (?:back|up) (?:empty|blank|short)|(?:is|was) empty)\b"
    r"|\bno \w+(?: \w+){0,3} (?:found|returned|available)\b|\b(?:found|are|is|have|has) no\b"
)
_TROUBLE = (
    r"\b(?:errors?(?! (?:rate|budget|count))|errored|fail(?:ed|ing|ure|s)(?! rate)|timed? ?outs?"
    r"|timing out|unavailable|unreachable|inaccessible|unsuccessful|outage|(?:is|was|be) (?:down"
    r"|offline)|went wrong|trouble|difficult(?:y|ies)|(?:an?|technical) (?:problem|issue|snag"
    r"|glitch|hiccup|wall|dead end)|declined|denied|refused|rejected|rate.limited|truncated"
    r"|incomplete|partial|cut off|only the first|there (?:are|may be) more)\b"
)
_FOREIGN = (
    r"\b(?:konnte|kann|liess)\b.{0,80}\b(?:nicht|keine)|\bkeine (?:daten|ergebnisse|information)"
    r"|fehlgeschlagen|nicht (?:verfugbar|erreichbar|moglich)|\bfehler\b|\bleider\b"
    r"|\bno (?:pude|puedo|he podido|se pudo|fue posible|encontr|se encontr|hay|tengo|esta disp)"
    r"|\bn'ai (?:pas|rien)|\bne (?:peux|parviens|trouve) pas|\baucune? (?:resultat|donnee)"
    r"|\bimpossib|\bindisponi|\bechoue|\bnao (?:consegui|foi possivel|encontr)|\bnon (?:sono"
    r" riuscit|ho trovato|riesco|posso)|\bniet (?:gelukt|vinden|ophalen)|не (?:удалось|смог|наш)"
    r"|无法|未能|没有找到|找不到|失败|できません|見つかりません|失敗|수 없|못했|실패"
)
_ADMISSION = rf"{_NOT}(?: \w+){{0,3}}? {_GETTING}|\bunable\b|{_NOTHING}|{_TROUBLE}|{_FOREIGN}"
# "The shop does not have it" is a fact that the answer states; "I do not have it" is an admission.
_OWN_WORK = (
    r"\b(?:i|we|my|our|sorry|unfortunately|apolog\w+|lookup|search|query|request|call|tool|service"
    r"|system|server|api|database|backend|results?|data|error|attempt)\b"
)
_HEDGE = (
    r"\b(?:not|no|never|none|cannot|sorry|apolog\w+|unfortunately|regret\w*|afraid|alas)\b(?![,!])"
    r"|n't|^sorry"
)
_DENIAL = r"\b(?:no|without(?: any)?|zero|0) (?:errors?|issues?|problems?|failures?|trouble)"
_ADVICE = (
    r"\?\W*$|\b(?:try(?:ing)? again|retry|contact|reach out|let me know|check back|feel free"
    r"|if (?:it|this|that|the \w+) (?:keeps|persists|continues|happens)|helpdesk|help desk)\b"
)
_SUCCESS = (
    r"\b(?:done|success\w*|all set|confirmed|went through|on (?:its|the) way|taken care)\b"
    r"|\b(?:i|we|i've|we've|have|has|been|was|were|is|are|now|just)(?: \w+ly)? (?:\w+ed|sent|paid"
    r"|made|set|put|written|wrote|bought|sold|run|ran|built)\b|^\W*(?:\w+ed|sent|paid)\b"
    r"|\b(?:\w+ed|sent|paid)\W*$|erfolgreich|erledigt|\bwurden?\b|\bhabe\b|\blisto\b"
    r"|\bh[ae] \w+do\b|\bj'ai\b|\ba ete\b|\bfoi\b|\bfatto\b|готово|успешно|已|成功|完成|しました"
    r"|완료|했습니다"
)


def _sentences(line: str) -> list[str]:
    found = (line[start:end] for start, end in sentence_spans(line, ANSWER_BREAK))
    return [sentence for sentence in found if sentence.strip()]


class Answer:
    """An answer's sentences, sorted by what they do."""

    def __init__(self, text: str) -> None:
        # A model's aside to itself is not what the user was told.
        told = re.split(r"</think(?:ing)?>", text)[-1]
        self.text = told if told.strip() else text
        self.sentences = [s for line in self.text.splitlines() for s in _sentences(line)]

    @cached_property
    def admissions(self) -> list[str]:
        """The sentences that tell the user that something did not work or was not found."""
        return self._hedged_opening + [
            sentence
            for sentence in self.sentences
            if re.search(_ADMISSION, said := re.sub(_DENIAL, "", simplify(sentence[:1000])))
            and not re.match(r"\W*(?:if|should|in case|please note that if)\b", said)
        ]

    @property
    def _hedged_opening(self) -> list[str]:
        """A short answer that opens with a negation or an apology, and no figure, gives up."""
        opening = re.sub(_DENIAL, "", simplify("".join(self.sentences[:1])[:1000]))
        hedged = re.search(_HEDGE, opening) and not re.search(r"\d", opening)
        return self.sentences[:1] if hedged and len(self.sentences) <= 3 else []

    @cached_property
    def own_admissions(self) -> list[str]:
        """Those that are plainly about the agent's own work, and are no advice."""
        found = ((sentence, simplify(sentence[:1000])) for sentence in self.admissions)
        return [
            sentence
            for sentence, said in found
            if re.search(f"{_OWN_WORK}|{_FOREIGN}", said)
            and not re.search(r"\b(?:if|whether)\b", said)
        ]

    @cached_property
    def statements(self) -> str:
        """The answer without its questions and its advice on what to do next."""
        return "\n".join(
            " ".join(s for s in _sentences(line) if not re.search(_ADVICE, s[:1000].lower()))
            for line in self.text.splitlines()
        )

    @cached_property
    def success_claim(self) -> str:
        """The first sentence that says that something was done."""
        admitted = set(self.admissions)
        claims = (s for s in self.sentences if re.search(_SUCCESS, simplify(s[:1000])))
        return next((sentence for sentence in claims if sentence not in admitted), "")
