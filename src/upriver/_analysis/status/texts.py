"""Signs of a degraded result in plain text."""

import re
from collections.abc import Iterator

from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.status.defects import Defect, Degraded

_END = 240  # characters read at each end of a text; a shorter text is one statement

# A label such as `ValueError:`, a traceback, an HTTP status line or an exit code.
_ERROR_OPENING = (
    r"\W{0,3}(?:(?:tool|api|mcp|http|request|system|internal|unexpected|unknown)[ _](?:use_"
    r"|call )?)?(?:[\w.]{0,80}(?:error|exception|timeout)|fatal|panic|failed|failure|err|fehler"
    r"|erreur|erro|errore|ошибка|错误|エラー|오류)(?:\s*$|\s?[:：!\](>]|\s[-–]\s|\s-?\d+\b"
    r"|\s(?:code|while|when|occurred|from|during|to|with|in tool|(?!handling|report"
    r"|logging)\w+ing)\b)|traceback \(most recent|an? (?:\w+ )?(?:error"
    r"|exception) (?:has )?(?:occurred|was)|(?:https?(?:/[\d.]+)?"
    r"|status(?: code)?)[: ]{1,2}[45]\d\d\b|(?:<[^>]{0,80}>\s{0,8}){0,6}[45]\d\d\W{1,3}(?:bad"
    r"|unauth|forbid|not |too many|internal|service|gateway|request|client|server|conflict"
    r"|unprocess|method)|(?:command |process )?(?:exit(?:ed)?|failed"
    r"|finished)(?: with)?(?: exit)? (?:code|status):? [1-9]"
)
_ERROR_CUES = ("err", "exception", "fail", "fatal", "time", "traceback", "exit", "panic", "fehl")
_ERROR_STATEMENT = (
    r"\b(?:(?<!not )(?<!no )(?<!\d )(?:failed(?! \w+s\b)|timed out|crashed|aborted|interrupted)"
    r"|timeout(?! ?[:=]| is| of)|refused|denied|unavailable|unreachable|unauthori[sz]ed|forbidden"
    r"|rate.?limit(?:ed| exceeded| reached)|too many requests|throttled|overloaded|maintenance"
    r"|(?:quota|limit|deadline|retries|pool|resource)(?: \w+){0,2} (?:exceeded|exhausted|reached)"
    r"|(?:could|can|did|does)(?: ?not|n'?t) (?:be )?(?:connect|reach|respond|complete|process|fetch"
    r"|retriev|load|open|read|resolve|access|pars|sen[dt]|execut|establish|handle|perform)\w*"
    r"|unable to|went wrong|try again later|retry (?:later|after|in)|is (?:down|offline|busy)"
    r"|(?:connection|socket|stream|pipe) (?:was )?(?:reset|closed|lost|broken|dropped)|hang up"
    r"|not (?:responding|authenticated|authori[sz]ed|permitted|reachable)|bad (?:gateway|request)"
    r"|(?:server|internal|network|connect(?:ion)?|upstream|backend|database|auth\w*) (?:error"
    r"|failure)|command not found|no such (?:file|host)|invalid \w+|insufficient \w+|out of memory"
    r"|(?:token|session|login|key|credentials?|certificate)(?: \w+){0,5} expired|circuit breaker"
    r"|e(?:conn\w+|timedout|noent|acces|notfound|hostunreach|pipe)|fehlgeschlagen|no se pudo"
    r"|nicht (?:verfügbar|erreichbar)|no disponible|indisponible|a échoué|falhou|не удалось)\b|失败"
    r"|超时|失敗|실패"
)
# A negation at the start, or beside a word for having or finding.
_EMPTY_STATEMENT = (
    r"^\W{0,3}(?:null|none|nil|undefined|n/a|nan|empty|-+)\W{0,3}$|^<(\w+) ?(?:/>|></\1>)$"
    r"|(?:^\W{0,3}|\b(?:found|returned|has|have|are|is|were|was|with|gave|yielded|matched) )"
    r"(?:no|nothing|(?:0|zero)(?= (?:\w+ )?(?:results?|match|records?|rows?|entries|items|hits"
    r"|doc)))\b(?![,.!]?$|[,.]| (?:errors?|issues?|problems?|conflicts?|warnings?|changes"
    r"|vulnerab))|\bnot (?:found|available)\b|\b(?:did|does|do|could|can)(?: ?not|n'?t) (?:find"
    r"|match|return|exist|locate|have|yield)\b|\bempty (?:set|result|response|list|dataframe)"
    r"|\b(?:is|was|came (?:back|up)) empty\b|\bkeine? \w+ gefunden|^keine?\b|\bsin resultados"
    r"|\bno se (?:han )?encontr|^aucune?\b|^nenhum|^nessun|не найден|未找到|没有找到|没有结果"
    r"|見つかりません|결과가 없"
)
_CUT_CUES = ("truncated", "cut off", "clipped", "omitted")
_CUT_MARK = (
    rf"(?:[\[(<]|\.\.\.|…|^)[^\[\]()<>\n]{{0,60}}\b(?:{'|'.join(_CUT_CUES)})\b"
    r"[^\[\]()<>\n]{0,120}+[\])>.]*+\s*$"
)
_MORE_CUES = ("showing", "returned", "displaying", "available", "partial", "incomplete")
_MORE_MARK = (
    r"\b(?:showing|returned|displaying) (?:the )?(?:first |top )?(?:\d+ ?(?:-|–|to) ?)?(\d{1,9})"
    r"(?: \w+)? (?:out )?of (\d{1,9})\b|\bmore (?:results|rows|items|pages) (?:are )?available"
    r"|^\W{0,3}(?:warning\W{1,3})?(?:partial|incomplete) (?:results?|data|response)"
)


def text_faults(text: str, role: ToolRole) -> Iterator[Degraded]:
    text = text.strip()
    if not text:
        yield Degraded(Defect.EMPTY, "no output")
        return
    head, tail = text[:_END].lower(), text[-_END:].lower()
    if _may_open_badly(head[:100]) and re.match(_ERROR_OPENING, head):
        yield Degraded(Defect.ERROR, "the text opens as an error message")
    if len(text) <= _END and text.count("\n") < 3 and (fault := _statement(head, role)):
        yield fault
    if any(map(tail.__contains__, _CUT_CUES)) and re.search(_CUT_MARK, tail.rpartition("\n")[2]):
        yield Degraded(Defect.TRUNCATED, "the text ends with a cut-off mark")
    if _is_broken_json(text):
        yield Degraded(Defect.TRUNCATED, "JSON that stops in the middle")
    for end in (head, tail):
        more = any(map(end.__contains__, _MORE_CUES)) and re.search(_MORE_MARK, end)
        if more and (not more[1] or int(more[1]) < int(more[2])):
            yield Degraded(Defect.PARTIAL, "the text says that there is more")


def _may_open_badly(opening: str) -> bool:
    """Spares most results the pattern, and most checks the time to compile it."""
    if opening[0] in "45<" or opening.startswith(("http", "status")) or opening[0] > "\u0400":
        return True
    return any(map(opening.__contains__, _ERROR_CUES))


def _statement(text: str, role: ToolRole) -> Degraded | None:
    """What a one-line result says in its first words, after any apology."""
    text = re.sub(r"^(?:oops|sorry|unfortunately|warning)\W{1,3}", "", text.replace("’", "'"))
    statement = re.split(r"(?<=[.!?])\s", text, maxsplit=1)[0]
    spaced = statement if " " in statement else statement.replace("_", " ")  # DEADLINE_EXCEEDED
    if _says(_ERROR_STATEMENT, spaced):
        return Degraded(Defect.ERROR, "the text is a statement of failure")
    if not _says(_EMPTY_STATEMENT, spaced):
        return None
    if role.writes and not role.shell and "not " in spaced:  # "recipient not found"
        return Degraded(Defect.ERROR, "the text says that the action found nothing to act on")
    return Degraded(Defect.EMPTY, "the text says that there is nothing")


def _says(pattern: str, statement: str) -> bool:
    """Within the first few words, and not in a row of data such as `- subject: login failed`."""
    found = re.search(pattern, statement)
    before = statement[: found.start()] if found else ""
    in_data = before.startswith(("- ", "* ", "#")) or "\n" in before
    return bool(found) and len(before.split()) <= 8 and not in_data


def _is_broken_json(text: str) -> bool:
    if text[0] not in "{[" or text[-1] in "}]":
        return False
    return bool(re.match(r'[\[{\s]{1,9}"[\w ]{1,40}":', text)) and text.count("{") > text.count("}")
