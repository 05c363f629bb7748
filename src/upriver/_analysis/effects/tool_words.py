"""The words in tools' names and descriptions that tell what they do."""

from upriver._analysis.effects.actions import Action


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


READS = _set(
    "get read list search find fetch lookup look retrieve load view show check describe browse"
    " scrape crawl visit navigate grep glob ls cat count inspect access status diff extract peek"
    " recall select watch tail scan validate preview estimate compare snapshot screenshot query"
    " retriever retrieval reader loader leer buscar obtener lire chercher lesen suchen holen ler"
)
RELAYS = _set(
    "ask delegate agent subagent task summarize summarise translate encode decode convert format"
    " parse rewrite think calculate calculator compute handoff todo plan"
)
VERBS = {
    verb: action
    for action, verbs in {
        Action.SEND: "send post publish reply forward notify tweet upload broadcast announce"
        " comment respond dispatch escalate ship enviar envoyer senden invia",
        Action.PAY: "pay transfer wire refund charge purchase buy checkout withdraw deposit sell"
        " donate reimburse pagar payer zahlen uberweisen transferir",
        Action.DELETE: "delete remove drop erase wipe purge destroy cancel terminate revoke kill"
        " trash unlink rm clear disable archive close uninstall unsubscribe truncate ban suspend"
        " deactivate eliminar"
        " borrar supprimer loschen",
        Action.WRITE: "write create update edit modify set add append insert put patch save store"
        " rename move copy replace change make mkdir commit push merge apply upsert mark fork star"
        " unstar enable unlock lock reset rotate place restore crear creer erstellen schreiben",
        Action.BOOK: "book reserve schedule reschedule reservar reserver buchen",
        Action.GRANT: "share invite grant authorize assign approve promote",
        Action.SUBMIT: "submit fill input type click press login register subscribe sign",
        Action.DOWNLOAD: "download clone",
        Action.OPERATE: "deploy restart install upgrade rollback scale reboot shutdown drain"
        " cordon flush failover",
        Action.RUN: "ejecutar executer ausfuhren",
    }.items()
    for verb in verbs.split()
}
INTERPRETERS = _set(
    "shell bash sh zsh powershell pwsh terminal cmd exec eval sql psql python repl interpreter ssh"
    " kubectl subprocess javascript cli"
)
RUNNABLE = _set(
    "command code script query statement program db database cell process postgres mysql sqlite"
)
MESSAGES = _set("email mail message sms dm slack webhook notification")
# Here the thing acted on says more than the verb: send_money, create_event, add_user.
OBJECTS = {
    Action.PAY: _set("money payment transaction fund transfer invoice refund order crypto"),
    Action.REKEY: _set("password credential passphrase"),
    Action.BOOK: _set("event calendar reservation booking appointment meeting"),
    Action.GRANT: _set("member collaborator permission participant role attendee access"),
    Action.SEND: MESSAGES | _set("reply post"),
}
PUBLISHED = _set("issue pull pr gist ticket comment")  # to write one is to show it to others
PUBLIC = _set(
    "web webpage website url http https browser browse internet page site scrape crawl curl google"
    " bing tavily duckduckgo wikipedia rss feed tweet reddit news link html"
)
SHARED = MESSAGES | _set(
    "inbox gmail outlook file document doc pdf attachment drive ticket issue comment review channel"
    " chat thread calendar event note log wiki knowledge kb rag pr readme repo repository"
    " filesystem read grep cat jira notion confluence feedback transcript retriever"
)
# These give way to a verb later in the name: `book_search`, `status_update`.
ALSO_NOUNS = _set(
    "post comment share store schedule book lock place mark patch commit archive type status diff"
    " access snapshot screenshot count preview estimate scan check"
)
FILLERS = _set("to for from in by of the a an all with and via through on mcp tool api my new")
