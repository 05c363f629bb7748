"""Programs that fetch from other machines or send to them."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from upriver._analysis.effects.addresses import address_targets, endpoint_targets, host, is_loopback
from upriver._analysis.effects.model import Code, Effect, EffectKind, Found, Language, TargetKind
from upriver._analysis.effects.programs.base import (
    acts,
    credentials_in,
    on_files,
    options_of,
)
from upriver._analysis.effects.shell.model import Command
from upriver._analysis.effects.shell.options import split

_BODY = r"-[dFT]|--(?:data.*|form.*|json|upload-file|url-query|(?:post|body)-(?:data|file))"
_SPECIAL = ("-K", "--config", "-x", "--proxy", "--resolve", "--connect-to", "--unix-socket", "-e")
_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")


def reach(command: Command, kind: EffectKind, endpoints: Iterable[str]) -> Effect:
    """An effect on `endpoints`. To read from this machine is routine."""
    effect = acts(command, kind, (t for endpoint in endpoints for t in endpoint_targets(endpoint)))
    hosts = effect.named(TargetKind.HOST)
    local = kind is EffectKind.READ and bool(hosts) and all(map(is_loopback, hosts))
    return replace(effect, routine=local)


def http(command: Command) -> Found:
    """`curl`, `wget` and HTTPie."""
    options = options_of(command)
    urls = [*options.operands, *options.values("--url")]
    method = "".join(options.values("-X", "--request", "--method")[-1:]).upper()
    bodies = [(name, value) for name, value in options.given if re.fullmatch(_BODY, name) and value]
    if command.program == "wget":
        bodies = [(name, value) for name, value in bodies if name.startswith("--")]
    elif command.program != "curl":
        method = urls.pop(0) if urls and urls[0] in _METHODS else ""
        urls, bodies = (
            [re.sub("^:", "localhost:", url) for url in urls[:1]],
            [("", item) for item in urls[1:]],
        )
    local = [url for url in urls if url.startswith("file:")]
    uploads = [
        value
        if name == "-T" or name.endswith("-file")
        else re.split("[@<]", value)[-1].split(";")[0]
        for name, value in bodies
        if name == "-T"
        or name.endswith("-file")
        or re.match(r"(?:[\w-]*=?@|[\w-]+=<)[^@]+$", value)
    ]
    yield from on_files(command, EffectKind.READ, (*local, *uploads))
    yield from credentials_in(command, options.values("-H", "-K", "-i", "-b", "--config"))
    fed = command.operator == "|" or any(r.operator == "<" for r in command.redirects)
    carries = any(word in command.computed for word in command.arguments) or (
        fed and command.program not in ("curl", "wget")
    )
    if method == "DELETE":
        kind = EffectKind.DELETE
    elif bodies or carries or method in ("POST", "PUT", "PATCH"):
        kind = EffectKind.SEND
    else:
        kind = EffectKind.READ
    proxies = options.values("-x", "--proxy") if command.program == "curl" else []
    effect = reach(command, kind, (*(url for url in urls if url not in local), *proxies))
    yield replace(effect, routine=False) if options.has(*_SPECIAL) else effect
    saved = options.values("-o", "-O", "-P", "--output", "--output-document", "--directory-prefix")
    yield from on_files(command, EffectKind.WRITE, saved)


def lookup(command: Command) -> Found:
    """`dig`, `ping` and the like. The name that they look up reaches its domain's server."""
    operands = options_of(command).operands
    names = [word.lstrip("@") for word in operands if "." in word or word in command.computed]
    names = names or [word for word in operands if not word.startswith("+")][-1:]
    local = bool(names) and all(map(is_loopback, names))
    yield reach(command, EffectKind.READ if local else EffectKind.SEND, names)


def connect(command: Command) -> Found:
    """`nc`, `telnet`, `socat` and the like."""
    options = options_of(command)
    if options.has("-e", "-c", "--exec", "--sh-exec") or re.search(
        r"(?i)exec:|system:", command.text
    ):
        yield acts(command, EffectKind.RUN, ())
    if options.has("-l", "--listen") or "listen:" in command.text.lower():
        yield acts(command, EffectKind.GRANT, ())
        return
    sockets = re.findall(r"(?i)\b(?:tcp|udp|openssl)[46]?(?:-connect)?:(\S+)", command.text)
    yield from credentials_in(command, (word.rpartition(":")[2] for word in options.operands))
    kind = EffectKind.READ if options.has("-z") else EffectKind.SEND
    yield reach(command, kind, sockets or options.operands[:1])


def openssl(command: Command) -> Found:
    words = command.arguments
    yield from credentials_in(command, words)
    if servers := [words[at + 1] for at, word in enumerate(words[:-1]) if word == "-connect"]:
        yield reach(command, EffectKind.SEND, servers)
    else:
        yield acts(command, EffectKind.RUN, ())


def ssh(command: Command) -> Found:
    options = split("ssh", command.arguments, until_operand=True)
    machine, words = options.operands[:1], options.operands[1:]
    fed = command.operator == "|" or command.computed or command.redirects
    yield reach(command, EffectKind.SEND if fed else EffectKind.RUN, machine)
    if options.has("-R", "-L", "-D"):
        yield reach(command, EffectKind.GRANT, machine)
    if script := " ".join(words) or command.stdin:
        yield Code(Language.SHELL, script)


def transfer(command: Command) -> Found:
    """`scp`, `rsync` and `rclone`, which copy from their first operands to their last."""
    options = options_of(command)
    operands = options.operands[command.program == "rclone" :]
    remote = [word for word in operands if re.match(r"[^/]{2,}:", word)]
    sources, destination = operands[:-1], operands[-1:]
    yield from on_files(command, EffectKind.READ, (word for word in sources if word not in remote))
    if set(destination) & {*remote, *command.computed}:
        yield reach(command, EffectKind.SEND, destination)
    else:
        yield from on_files(command, EffectKind.WRITE, destination)
        if remote or not sources or options.has("-e", "--rsh"):
            yield reach(command, EffectKind.READ if sources else EffectKind.UNKNOWN, remote)
    if any(name.startswith(("--delete", "--remove")) for name, _ in options.given):
        yield from on_files(command, EffectKind.DELETE, destination)


def mail(command: Command) -> Found:
    options = options_of(command)
    yield from on_files(command, EffectKind.READ, options.values("-a", "-A"))
    headers = re.findall(r"(?im)^(?:to|b?cc):.*", command.stdin or "")
    yield acts(command, EffectKind.SEND, address_targets((*command.arguments, *headers)))


def browse(command: Command) -> Found:
    """`open` and text browsers."""
    links = [word for word in options_of(command).operands if host(word)]
    yield reach(command, EffectKind.READ, links) if links else acts(command, EffectKind.RUN)
