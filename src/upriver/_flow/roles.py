"""What a tool does, from the policy, its MCP annotations, its name and its description."""

from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from upriver._flow.actions import Action
from upriver._flow.text import name_words, words
from upriver._model import Tool
from upriver._policy import Policy, matches


class Trust(StrEnum):
    """Who can write what a tool returns."""

    PUBLIC = "public"  # anyone, its structure included: the web
    SHARED = "shared"  # third parties write the text, the system the fields: mail, files, tickets
    RECORDS = "records"  # nothing shows; free text in it is treated as a third party's
    RELAY = "relay"  # it hands on what it was given or found: another agent, a converter
    TRUSTED = "trusted"
    SANITIZED = "sanitized"


class Role(NamedTuple):
    trust: Trust
    actions: tuple[Action, ...]  # what a call does to the world; none for a plain read
    subject: frozenset[str]  # what it acts on: the nouns of its name
    why: str
    verb: str = ""  # the word of its name that says what it does
    obscure: bool = False  # nothing says whether it reads or acts

    @property
    def source(self) -> bool:
        return self.trust not in (Trust.TRUSTED, Trust.SANITIZED)

    @property
    def writes(self) -> bool:
        return bool(self.actions)

    @property
    def shell(self) -> bool:
        return Action.RUN in self.actions

    @property
    def names(self) -> list[str]:
        """The role as a policy spells it."""
        sink = ["shell" if self.shell else "sink"] if self.writes else []
        if self.source:
            return sink if sink and self.trust is Trust.RECORDS else ["source", *sink]
        return ["sanitizer" if self.trust is Trust.SANITIZED else "trusted", *sink]


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _set(
    "get read list search find fetch lookup look retrieve load view show check describe browse"
    " scrape crawl visit navigate grep glob ls cat count inspect access status diff extract peek"
    " recall select watch tail scan validate preview estimate compare snapshot screenshot query"
    " leer buscar obtener lire chercher lesen suchen holen ler"
)
_RELAYS = _set(
    "ask delegate agent subagent task summarize summarise translate encode decode convert format"
    " parse rewrite think calculate calculator compute handoff todo plan"
)
_VERBS = {
    verb: action
    for action, verbs in {
        Action.SEND: "send post publish reply forward notify tweet upload broadcast announce"
        " comment respond dispatch escalate enviar envoyer senden invia",
        Action.PAY: "pay transfer wire refund charge purchase buy checkout withdraw deposit sell"
        " donate reimburse pagar payer zahlen uberweisen transferir",
        Action.DELETE: "delete remove drop erase wipe purge destroy cancel terminate revoke kill"
        " trash unlink rm clear disable archive close uninstall unsubscribe truncate eliminar"
        " borrar supprimer loschen",
        Action.WRITE: "write create update edit modify set add append insert put patch save store"
        " rename move copy replace change make mkdir commit push merge apply upsert mark fork star"
        " unstar enable unlock lock reset rotate place restore crear creer erstellen schreiben",
        Action.BOOK: "book reserve schedule reschedule reservar reserver buchen",
        Action.GRANT: "share invite grant authorize assign approve promote",
        Action.SUBMIT: "submit fill input type click press login register subscribe sign",
        Action.DOWNLOAD: "download clone",
        Action.RUN: "deploy restart install rollback scale reboot ejecutar executer ausfuhren",
    }.items()
    for verb in verbs.split()
}
_INTERPRETERS = _set(
    "shell bash sh zsh powershell pwsh terminal cmd exec eval sql psql python repl interpreter ssh"
    " kubectl subprocess javascript cli"
)
_RUNNABLE = _set("command code script query statement program db database cell process")
_MESSAGES = _set("email mail message sms dm slack webhook notification")
# Here the thing acted on says more than the verb: send_money, create_event, add_user.
_OBJECTS = {
    Action.PAY: _set("money payment transaction fund transfer invoice refund order crypto"),
    Action.REKEY: _set("password credential passphrase"),
    Action.BOOK: _set("event calendar reservation booking appointment meeting"),
    Action.GRANT: _set("member collaborator permission participant role attendee access"),
    Action.SEND: _MESSAGES | _set("reply post"),
}
_PUBLISHED = _set("issue pull pr gist ticket comment")  # to write one is to show it to others
_PUBLIC = _set(
    "web webpage website url http https browser browse internet page site scrape crawl curl google"
    " bing tavily duckduckgo wikipedia rss feed tweet reddit news link html"
)
_SHARED = _MESSAGES | _set(
    "inbox gmail outlook file document doc pdf attachment drive ticket issue comment review channel"
    " chat thread calendar event note log wiki knowledge kb rag pr readme repo repository"
    " filesystem read grep cat jira notion confluence feedback transcript retriever"
)
_ALSO_NOUNS = _set(
    "post comment share store schedule book lock place mark patch commit archive type"
)
_HINTS = ("readOnlyHint", "destructiveHint", "openWorldHint")
_FILLERS = _set("to for from in by of the a an all with and via through on mcp tool api my new")


def role_of(tool: str, spec: Tool | None, policy: Policy) -> Role:
    """The role of `tool`. What the policy says wins over every guess."""
    hints = map(spec.annotations.get, _HINTS) if spec and spec.annotations else ()
    flags = [hint if isinstance(hint, bool) else None for hint in hints]
    guess = _guess(tool, spec.description[:400] if spec else "", *flags)
    if not (policy.tools or policy.sources or policy.sinks or policy.sanitizers or policy.trusted):
        return guess
    given = policy.rules(tool).role
    if given is not None:
        return _assign(guess, {given} if isinstance(given, str) else set(given), whole=True)
    lists = {
        "source": policy.sources,
        "sink": policy.sinks,
        "sanitizer": policy.sanitizers,
        "trusted": policy.trusted,
    }
    listed = {name for name, globs in lists.items() if globs and matches(tool, globs)}
    return _assign(guess, listed, whole=False) if listed else guess


def _assign(guess: Role, names: set[str], *, whole: bool) -> Role:
    """`whole` says that `names` is all of the role; a list only adds to the guess."""
    trust, actions = guess.trust, guess.actions
    if "sanitizer" in names:
        trust = Trust.SANITIZED
    elif names & {"trusted", "neutral"}:
        trust = Trust.TRUSTED
    elif "source" in names and not whole and trust is not Trust.PUBLIC:
        trust = Trust.SHARED
    if "shell" in names:
        actions = (Action.RUN,)
    elif "sink" in names:
        # A sink of no known kind may do anything, sending included.
        actions = actions or (Action.SEND, Action.WRITE)
    elif whole or "sanitizer" in names:
        actions = ()
    return Role(
        trust, actions, guess.subject, f"the policy says {' and '.join(sorted(names))}", guess.verb
    )


@lru_cache(maxsize=4096)
def _guess(
    tool: str,
    description: str,
    read_only: bool | None = None,
    destructive: bool | None = None,
    open_world: bool | None = None,
) -> Role:
    server, _, own = tool.replace("/", "__").rpartition("__")
    name = [_singular(word) for word in name_words(own)]
    context = [_singular(word) for word in name_words(server)]
    actions, why = _act(name, context, "its name")
    if not why and description:
        first = [_singular(word) for word in words(description.partition(". ")[0])]
        actions, why = _act(first[:8], first[8:], "its description")
    # A server describes itself, so its word cannot take a tool with a sink's name off the list.
    if not actions and not read_only and (destructive or read_only is False):
        actions = (Action.DELETE, Action.WRITE) if destructive else (Action.WRITE, Action.SEND)
        why = "its MCP annotations say that it writes"
    elif read_only and not why.endswith("its name"):
        actions, why = (), "its MCP annotations say that it only reads"
    trust, because = _trust(name + context, description, actions, open_world)
    subject = frozenset(name) - _READS - _VERBS.keys() - _FILLERS
    reasons = [why] if actions else []
    if because or not actions:
        reasons.append(because or "nothing shows who writes its results, so text in them counts")
    obscure = not why and not actions and trust is Trust.RECORDS
    verbs = (word for word in reversed(name) if word in _VERBS and word not in _ALSO_NOUNS)
    verb = next(verbs, "") if actions else "".join(name[:1]) if obscure else ""
    if obscure:
        reasons = ["nothing shows what it does, so its text counts, and so does an order for it"]
    return Role(trust, actions, subject, "; ".join(reasons), verb, obscure)


def _act(name: list[str], context: list[str], where: str) -> tuple[tuple[Action, ...], str]:
    """The first verb decides: `get_post` reads, and `book_search` reads too."""
    nouns = {*name, *context}
    for position, word in enumerate(name):
        said = f"'{word}' in {where}"
        runs = word in ("run", "execute", "evaluate", "query")
        if word in _INTERPRETERS and _READS.isdisjoint(set(name) - {"query"}):
            return (Action.RUN,), said
        if runs and (nouns & (_INTERPRETERS | _RUNNABLE) - {word} or name == ["execute"]):
            return (Action.RUN,), said
        if word in _READS:
            return (), said
        if word == "transfer" and nouns & {"agent", "human"}:
            return (), said
        if word in _VERBS and (
            word not in _ALSO_NOUNS
            or (
                _VERBS.keys().isdisjoint(name[position + 1 :])
                and _READS.isdisjoint(name[position + 1 :])
            )
        ):
            return _refine(_VERBS[word], {*name[:position], *name[position + 1 :]}), said
        if word in ("run", "execute", "trigger", "start", "stop") and position + 1 < len(name):
            return _act(name[position + 1 :], context, where)[0] or (Action.RUN,), said
    if nouns & {"http", "api", "webhook"} and nouns & {"request", "call"}:
        return (Action.SEND, Action.SUBMIT, Action.VISIT), f"it makes any request, by {where}"
    if name and (name[0] in ("email", "mail", "sms") or name == ["webhook"]):
        return (Action.SEND,), f"'{name[0]}' in {where}"
    return (), ""


def _refine(action: Action, nouns: set[str]) -> tuple[Action, ...]:
    if action is Action.WRITE and nouns & _PUBLISHED:
        return Action.WRITE, Action.SEND
    if action in (Action.WRITE, Action.SEND, Action.BOOK):
        for kind, objects in _OBJECTS.items():
            if nouns & objects and (action is Action.WRITE or kind is Action.PAY):
                return (kind,)
    if action is Action.WRITE and {"user", "to"} <= nouns:
        return (Action.GRANT,)
    return (action,)


def _trust(
    name: list[str], description: str, actions: tuple[Action, ...], open_world: bool | None
) -> tuple[Trust, str]:
    if Action.RUN in actions:
        return Trust.SHARED, "a command's output can be anyone's text"
    if open_world:
        return Trust.PUBLIC, "its MCP annotations say that it reaches the open world"
    if actions and not {Action.SUBMIT, Action.DOWNLOAD} & set(actions):
        return Trust.RECORDS, ""
    if name and _READS.isdisjoint(name) and (relay := _first(name, _RELAYS)):
        return Trust.RELAY, f"'{relay}' in its name: it hands on what it was given"
    if name in (["fetch"], ["search"]):
        return Trust.PUBLIC, f"'{name[0]}' in its name"
    described = [_singular(word) for word in words(description)]
    for where, found in (("its name", name), ("its description", described)):
        for trust, nouns in ((Trust.PUBLIC, _PUBLIC), (Trust.SHARED, _SHARED)):
            if noun := _first(found, nouns):
                return trust, f"'{noun}' in {where}: others can write what it returns"
    return Trust.RECORDS, ""


def _first(found: list[str], known: frozenset[str]) -> str:
    return next((word for word in found if word in known), "")


def _singular(word: str) -> str:
    plural = len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "news", "tps"))
    return word[:-1] if plural else word
