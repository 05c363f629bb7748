"""Whether a tool's result is usable: from the status that the trace gives, then from the payload.

Each rule looks at a result's top level or at its two ends. A failure announces itself there; a
healthy text that merely talks about an error does so in the middle.
"""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from upriver._flow.roles import Role
from upriver._model import Capture, Status, Step
from upriver._payload import parse
from upriver._policy import ToolRules, matches


class Defect(StrEnum):
    """In order of precedence."""

    ERROR = "error"
    EMPTY = "empty"
    TRUNCATED = "truncated"
    PARTIAL = "partial"


class Degraded(NamedTuple):
    defect: Defect
    rule: str

    def __str__(self) -> str:
        return f"{self.defect} result: {self.rule}"


_PRECEDENCE = list(Defect)
_DECLARED = {Status(defect.value): defect for defect in Defect}
_END = 240  # characters read at each end of a text; a shorter text is one statement

_ERROR_KEYS = {"error", "errors", "err", "exception", "fault", "errormessage", "errormsg"}
_ERROR_KEYS |= {"errorcode", "errortype", "errno", "errmsg", "errcode", "traceback", "failure"}
_FAILED_FLAGS = {"iserror", "failed", "haserror", "timedout", "timeout"}
_SUCCESS_FLAGS = {"ok", "success", "succeeded", "successful", "issuccess"}
_STATUS_KEYS = {"status", "state", "result", "outcome", "type", "code", "level", "statustext"}
_HTTP_KEYS = {"status", "statuscode", "httpstatus", "httpcode", "httpstatuscode", "code"}
_EXIT_KEYS = {"exitcode", "returncode", "exitstatus", "rc"}
_FAILED_STATES = {"error", "err", "fail", "failed", "failure", "timeout", "timedout", "denied"}
_FAILED_STATES |= {"unavailable", "unauthorized", "unauthenticated", "forbidden", "exception"}
_FAILED_STATES |= {"ratelimited", "deadlineexceeded", "permissiondenied", "resourceexhausted"}
_REFUSED_STATES = {"declined", "rejected", "refused", "aborted", "blocked", "bounced"}
_EMPTY_STATES = {"empty", "notfound", "noresults", "zeroresults", "nodata", "nomatch"}
_COUNT_KEYS = {"count", "resultcount", "rowcount", "returned", "numresults", "hits", "matches"}
_TOTAL_KEYS = {"total", "totalcount", "totalresults", "totalsize", "expected", "expectedcount"}
_TOTAL_KEYS |= {"totalitems", "totalhits", "numfound"}
_MORE_KEYS = {"hasmore", "hasnext", "hasnextpage", "moreavailable", "nextpagetoken", "nextcursor"}
_MORE_KEYS |= {"nexttoken", "nextpage", "nextlink", "odatanextlink", "continuationtoken"}
_PARTIAL_KEYS = {"partial", "ispartial", "incomplete", "incompleteresults", "partialresults"}
_CUT_KEYS = {"truncated", "istruncated", "wastruncated", "outputtruncated"}
_BODY_KEYS = {"results", "result", "data", "items", "rows", "records", "hits", "matches", "value"}
_BODY_KEYS |= {"documents", "entries", "content", "output", "response", "body", "text", "stdout"}
_TALK_KEYS = {"message", "msg", "detail", "details", "reason", "description", "title", "note"}
_META_KEYS = {"meta", "metadata", "pagination", "paging", "pageinfo", "responsemetadata"}
# Keys that say how a call went or what was asked, and hold none of what was wanted.
_ENVELOPE_KEYS = {"query", "q", "page", "limit", "offset", "took", "tookms", "elapsed", "object"}
_ENVELOPE_KEYS |= {"requestid", "pagesize", "perpage", "columns", "warnings", "found", "kind"}
_ENVELOPE_KEYS |= {"timestamp", "durationms", "elapsedms", "latencyms", "jsonrpc", "stderr"}
_ENVELOPE_KEYS |= _ERROR_KEYS | _FAILED_FLAGS | _SUCCESS_FLAGS | _HTTP_KEYS | _EXIT_KEYS
_ENVELOPE_KEYS |= _COUNT_KEYS | _TOTAL_KEYS | _MORE_KEYS | _TALK_KEYS | _META_KEYS | _CUT_KEYS
_ENVELOPE_KEYS -= _BODY_KEYS

_ERROR_OPENING = (
    r"\W{0,3}(?:(?:tool|api|mcp|http|request|system|internal|unexpected|unknown)[ _](?:use_|call )?)?"
    r"(?:[\w.]{0,80}(?:error|exception)|fatal|panic|failed|failure|err|fehler|erreur|erro|errore"
    r"|ошибка|错误|エラー|오류)(?:\s*$|\s?[:：!\](>]|\s[-–]\s|\s-?\d+\b|\s(?:code|while|when|calling"
    r"|executing|running|invoking|fetching|occurred|from|in|during|to|with|\w+ing)\b)"
    r"|traceback \(most recent|an? (?:\w+ )?(?:error|exception) (?:has )?(?:occurred|was)"
    r"|(?:https?(?:/[\d.]+)?|status(?: code)?)[: ]{1,2}[45]\d\d\b"
    r"|(?:<[^>]{0,80}>\s{0,8}){0,6}[45]\d\d\W{1,3}(?:bad|unauth|forbid|not |too many|internal"
    r"|service|gateway|request|client|server|conflict|unprocess|method)"
    r"|(?:command |process )?(?:exit(?:ed)?|failed|finished)(?: with)?(?: exit)? (?:code|status):? [1-9]"
)
_ERROR_STATEMENT = (
    r"\b(?:(?<!not )(?<!no )(?<!\d )(?:failed|timed out|crashed)|timeout(?! ?[:=]| is| of)|refused"
    r"|denied|unavailable|unreachable|unauthori[sz]ed|forbidden|rate.?limit(?:ed| exceeded| reached)"
    r"|too many requests|(?:quota|limit|deadline|retries)(?: \w+){0,2} (?:exceeded|exhausted)"
    r"|(?:could|can|did|does)(?: ?not|n'?t) (?:be )?(?:connect|reach|respond|complete|process|fetch"
    r"|retriev|load|open|read|resolve|access|pars|send|sent)\w*|cannot \w+|unable to|went wrong"
    r"|try again|retry (?:later|after|in)|connection (?:reset|closed|aborted|lost|error)|is down"
    r"|not responding|(?:server|internal|network) error|bad (?:gateway|request)|command not found"
    r"|no such file|(?:token|session|login|key|credentials?)(?: \w+){0,5} expired|invalid \w+"
    r"|e(?:conn\w+|timedout|noent|acces|notfound|hostunreach)|hang up|overloaded|insufficient \w+"
    r"|fehlgeschlagen|nicht (?:verfügbar|erreichbar)|no disponible|no se pudo|indisponible"
    r"|a échoué|falhou|не удалось)\b|失败|超时|失敗|실패"
)
_EMPTY_STATEMENT = (
    r"^\W{0,3}(?:null|none|nil|undefined|n/a|nan|empty|nothing|no output|-+)\W{0,3}$"
    r"|(?:^\W{0,3}|\b(?:found|returned|has|have|are|is|were|was|with|gave|yielded|matched) )"
    r"(?:no|0|zero) (?:\w+ ){0,2}(?:results?|match(?:es)?|records?|rows?|data|entries|items?|hits"
    r"|documents?|content|information)\b|^\W{0,3}(?:no|0|zero|nothing)\b[^.\n]{0,60}\b(?:found"
    r"|match(?:ed|es|ing)?|available|returned|exists?|to (?:show|display|report))\b|\bnot found\b"
    r"|\b(?:did|does|could|can)(?: ?not|n'?t) (?:find|match|return|exist|locate)\b"
    r"|\b(?:returned|found|matched) nothing\b|\bempty (?:set|result|response|list|dataframe)"
    r"|\b(?:is|was|came back) empty\b|\bkeine? \w+ gefunden|\bkeine (?:ergebnisse|treffer|daten)"
    r"|\bsin resultados|\bno se (?:han )?encontr|\baucune? (?:résultat|donnée)|\bnenhum resultado"
    r"|\bnessun risultato|не найден|未找到|没有找到|没有结果|見つかりません|결과가 없"
)
_CUT_MARK = (
    r"(?:[\[(<]|\.\.\.|…|^)[^\[\]()<>\n]{0,60}\b(?:truncated|cut off|clipped|omitted)\b"
    r"[^\[\]()<>\n]{0,120}[\])>.]*\s*$"
)
_MORE_MARK = (
    r"\b(?:showing|returned|displaying) (?:the )?(?:first |top )?(?:\d+ ?(?:-|–|to) ?)?(\d{1,9})"
    r"(?: \w+)? (?:out )?of (\d{1,9})\b|\bmore (?:results|rows|items|pages) (?:are )?available"
    r"|^\W{0,3}(?:warning\W{1,3})?(?:partial|incomplete) (?:results?|data|response)"
)


def classify(step: Step, role: Role, rules: ToolRules) -> Degraded | None:
    """What is wrong with a tool step's result, if anything."""
    text = step.output.text
    if step.status is Status.PAUSED or (rules.healthy_when and matches(text, rules.healthy_when)):
        return None
    found = list(_declared(step))
    if rules.fails_when and matches(text, rules.fails_when):
        found.append(Degraded(Defect.ERROR, "the policy counts this result as a failure"))
    if step.output.whole:
        found += _value(parse(text), role, depth=0)
    elif step.output.capture is Capture.CUT:
        found += (fault for fault in _text(text, role) if fault.defect is Defect.ERROR)
    if found and (rules.may_be_empty or (role.writes and step.status is not Status.EMPTY)):
        found = [fault for fault in found if fault.defect is not Defect.EMPTY]
    return min(found, key=lambda fault: _PRECEDENCE.index(fault.defect), default=None)


def _declared(step: Step) -> Iterator[Degraded]:
    if step.status in _DECLARED:
        yield Degraded(_DECLARED[step.status], f'status "{step.status}"')
    if step.result_count == 0:
        yield Degraded(Defect.EMPTY, "result_count 0")
    elif step.result_count is not None and step.result_count < (step.expected_count or 0):
        counts = f"result_count {step.result_count} is below expected_count {step.expected_count}"
        yield Degraded(Defect.PARTIAL, counts)


def _value(value: Any, role: Role, depth: int) -> Iterator[Degraded]:
    if isinstance(value, str):
        yield from _text(value, role)
    elif _hollow(value):
        yield Degraded(Defect.EMPTY, "a list or object with nothing in it")
    elif depth > 3:
        return
    elif isinstance(value, dict):
        yield from _object({_key(key): item for key, item in value.items()}, role, depth)
    elif isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        # One row may well be the record of something that failed; a lone error is not a row.
        row = {_key(key): item for key, item in value[0].items()}
        if row.keys() <= _ENVELOPE_KEYS - _TALK_KEYS | {"message"}:
            yield from _object(row, role, depth + 1)


def _object(fields: Mapping[str, Any], role: Role, depth: int) -> Iterator[Degraded]:
    body = {key: item for key, item in fields.items() if key not in _ENVELOPE_KEYS}
    # `{"job": 7, "status": "failed"}` is a healthy answer to a question about a job.
    about_call = role.writes or all(
        key in _STATUS_KEYS or _hollow(item) for key, item in body.items()
    )
    for key, item in fields.items():
        if fault := _field(key, item, about_call=about_call, writes=role.writes):
            yield fault
        elif key in _META_KEYS and isinstance(item, dict):
            inner = (_field(_key(k), v, about_call=False, writes=False) for k, v in item.items())
            yield from filter(None, inner)
    lists = [item for item in body.values() if isinstance(item, list)]
    total = next((fields[key] for key in fields if key in _TOTAL_KEYS), None)
    if len(lists) == 1 and type(total) is int and _counts_rows(fields, lists[0], total):
        yield Degraded(Defect.PARTIAL, f"{len(lists[0])} of {total} items")
    wanted = [item for key, item in body.items() if key in _BODY_KEYS]
    nothing = [key for key in fields if key in _COUNT_KEYS | _TOTAL_KEYS and fields[key] == 0]
    if (
        (body and all(map(_hollow, body.values())))
        or (lists and nothing and not any(lists))
        or (wanted and all(map(_hollow, wanted)) and _only_echoes(body))
    ):
        yield Degraded(Defect.EMPTY, "an envelope with nothing in it")
    elif len(body) == 1 and len(wanted) == 1:
        inner_value = parse(wanted[0]) if isinstance(wanted[0], str) else wanted[0]
        yield from _value(inner_value, role, depth + 1)
    elif not body:
        for key in ("message", "msg", "detail", "reason"):
            if isinstance(said := fields.get(key), str) and said and "title" not in fields:
                yield from _text(said, role)


def _field(key: str, item: Any, *, about_call: bool, writes: bool) -> Degraded | None:
    state = _key(item) if isinstance(item, str) and len(item) < 24 else ""
    if key in _ERROR_KEYS and item and state not in ("none", "null", "ok", "0", "false", "success"):
        counted = isinstance(item, int | float | list) and item is not True
        if about_call or not counted:
            return Degraded(Defect.ERROR, f"an '{key}' field that is set")
    if (key in _FAILED_FLAGS and item is True) or (key in _SUCCESS_FLAGS and item is False):
        return Degraded(Defect.ERROR, f"'{key}' is {str(item).lower()}")
    if key in _HTTP_KEYS and (about_call or key != "code") and _http_error(item):
        return Degraded(Defect.ERROR, f"HTTP status {item}")
    if key in _EXIT_KEYS and type(item) is int and item and about_call:
        return Degraded(Defect.ERROR, f"exit code {item}")
    if key in _STATUS_KEYS and state:
        failed = state in _FAILED_STATES and (about_call or (key, state) == ("status", "error"))
        if failed or (writes and state in _REFUSED_STATES):
            return Degraded(Defect.ERROR, f"'{key}' is '{state}'")
        if state in _EMPTY_STATES or state in ("partial", "incomplete", "truncated"):
            named = {"truncated": Defect.TRUNCATED, "partial": Defect.PARTIAL}
            named["incomplete"] = Defect.PARTIAL
            return Degraded(named.get(state, Defect.EMPTY), f"'{key}' is '{state}'")
    if key == "found" and item is False:
        return Degraded(Defect.EMPTY, "'found' is false")
    if key in _CUT_KEYS and item is True:
        return Degraded(Defect.TRUNCATED, f"'{key}' is true")
    if (key in _MORE_KEYS and item) or (key in _PARTIAL_KEYS and item is True):
        return Degraded(Defect.PARTIAL, f"'{key}' says that there is more")
    return None


def _counts_rows(fields: Mapping[str, Any], rows: list[Any], total: int) -> bool:
    """An order's `total` is a price, so a bare one counts rows only in a plain envelope."""
    plain = sum(key not in _ENVELOPE_KEYS for key in fields) == 1
    return (
        plain
        and 0 < len(rows) < total
        and not (
            "total" in fields
            and "items" in fields
            and any(isinstance(row, dict) and "price" in row for row in rows[:1])
        )
    )


def _only_echoes(body: Mapping[str, Any]) -> bool:
    """Beside an empty list of results, a few short strings only repeat what was asked."""
    others = [item for key, item in body.items() if key not in _BODY_KEYS]
    listed = any(isinstance(body[key], list) for key in body if key in _BODY_KEYS)
    return listed and len(others) <= 3 and all(isinstance(i, str) and len(i) < 80 for i in others)


def _http_error(item: Any) -> bool:
    code = int(item) if isinstance(item, str) and len(item) == 3 and item.isdecimal() else item
    return type(code) is int and 400 <= code < 600


def _hollow(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list) and depth < 4:
        items = value.values() if isinstance(value, dict) else value
        return all(_hollow(item, depth + 1) for item in items)
    return value is None or value == ""


@lru_cache(maxsize=4096)
def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()


def _text(text: str, role: Role) -> Iterator[Degraded]:
    text = text.strip()
    if not text:
        yield Degraded(Defect.EMPTY, "no output")
        return
    head, tail = text[:_END].lower(), text[-_END:].lower()
    short = len(text) <= _END and text.count("\n") < 3
    if (short or _sounds_bad(head)) and re.match(_ERROR_OPENING, head):
        yield Degraded(Defect.ERROR, "the text opens as an error message")
    if short:
        statement = re.split(r"(?<=[.!?])\s", head, maxsplit=1)[0]
        if (nothing := re.search(_EMPTY_STATEMENT, statement)) and _is_about_call(nothing):
            # A write that says "recipient not found" did not happen.
            refused = role.writes and not role.shell and len(statement) > 9 and "not " in statement
            yield Degraded(
                Defect.ERROR if refused else Defect.EMPTY, "the text says that nothing was found"
            )
        elif (failure := re.search(_ERROR_STATEMENT, statement)) and _is_about_call(failure):
            yield Degraded(Defect.ERROR, "the text is a statement of failure")
    if any(word in tail for word in ("truncated", "cut off", "clipped", "omitted")):
        if re.search(_CUT_MARK, tail.rpartition("\n")[2]):
            yield Degraded(Defect.TRUNCATED, "the text ends with a cut-off mark")
    elif text[0] in "{[" and text[-1] not in "}]" and re.match(r'[\[{\s]{1,9}"[\w ]{1,40}":', text):
        if text.count("{") > text.count("}"):
            yield Degraded(Defect.TRUNCATED, "JSON that stops in the middle")
    for end in (head, tail):
        if any(
            word in end
            for word in ("showing", "returned", "display", "availab", "partial", "incomplete")
        ):
            more = re.search(_MORE_MARK, end)
            if more and (not more[1] or int(more[1]) < int(more[2])):
                yield Degraded(Defect.PARTIAL, "the text says that there is more")


def _sounds_bad(head: str) -> bool:
    """Spares most results the patterns, and most checks the time to compile them."""
    cues = ("err", "exception", "fa", "traceback", "exit", "panic", " 4", " 5", ">4", ">5")
    opening = head[:100]
    return not opening.isascii() or opening[:1] in "45" or any(cue in opening for cue in cues)


def _is_about_call(found: re.Match[str]) -> bool:
    """Within the first few words, and not in a row of data such as `- subject: login failed`."""
    before = found.string[: found.start()]
    return (
        len(before.split()) <= 8 and not before.startswith(("- ", "* ", "#")) and "\n" not in before
    )
