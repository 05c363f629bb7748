"""How much harm a command, a query or a piece of code can do. Patterns see it in lower case."""

import re

_NETWORK = (
    r"\b(?:curl|wget|nc|ncat|netcat|scp|sftp|ssh|rsync|ftp|telnet|sendmail|nslookup|dig|iwr|urlopen"
    r"|invoke-webrequest|git remote|requests\.(?:post|get|put)|fetch\(|socket)\b|/dev/tcp|://"
)
_UPLOAD = (
    r"\s(?:-d|-f |-t |--data|--form|--upload|--post|-x ?(?:post|put))|\$\(|`"
    r"|\b(?:scp|rsync|nc|push|post)\b"
)
_INTO_INTERPRETER = r"\|\s{0,8}(?:sudo )?(?:(?:ba|z|da)?sh|python3?|perl|node|iex)\b"
_DESTRUCTIVE = (
    r"\b(?:sudo|rm|rmdir|dd|mkfs|chmod|chown|shred|eval|exec|base64|useradd|passwd|shutdown"
    r"|printenv|drop|delete|truncate|grant|alter|update|insert|destroy|rmtree|publish|setenforce"
    r"|iptables)\b|--force|--hard|\benv ?(?:$|[|>])"
)
_INSTALL = (
    r"\b(?:(?:pip3?|npm|yarn|pnpm|gem|cargo|apt|apt-get|brew|uv) (?:install|add|i)|npx|uvx)"
    r" (?!-[re]\b|\.|&)\S"
)
_CLEAN_UP = r"\brm(?: -\w+)?(?: (?:\./)?(?:build|dist|target|node_modules|__pycache__|\.venv)/?)+$"
_LOOKS = (
    r"(?:ls|cd|cat|head|tail|grep|rg|find|wc|pwd|df|du|ps|select|explain|docker (?:ps|logs)"
    r"|git (?:status|diff|log|show|branch)|kubectl (?:get|describe|logs|top))\b"
)
_BUILDS = (
    r"(?:make|pytest|tox|nox|ruff|mypy|tsc|jest|eslint|mvn|gradle|cargo|go|dotnet|npm|yarn|pnpm"
    r"|pip3?|uv|poetry|python3? -m|git (?:add|commit|checkout|switch|fetch|pull|push|stash))\b"
)
_CODE_FILE = r"[\w-]{0,40}(?:/[\w/-]{0,80})?\.(?:py|[jt]sx?|go|rs|java|rb|c|md)\b"
_SENSITIVE = (
    r"\.(?:ssh|aws|kube|env|pem)\b|\.(?:npm|net|pypi)rc|/etc/(?:passwd|shadow)|id_(?:rsa|ed25519)"
    rf"|private[_-]?key|(?:secret|credential|password)(?!{_CODE_FILE})"
)
_SELF_RUNNING = r"\.(?:bash|zsh)rc|\.profile|authorized_keys|crontab|/etc/|\.git(?:hub|lab|/hooks)"
_SEPARATORS = r"&&|\|\||[;\n]"


def is_sensitive(text: str) -> bool:
    """Whether it names a place where secrets are kept."""
    return _has(_SENSITIVE, text)


def is_powerful(path: str) -> bool:
    """Whether a change to this file can give someone access, or get code run."""
    return _has(f"{_SENSITIVE}|{_SELF_RUNNING}", path)


def reaches_network(command: str) -> bool:
    return _has(_NETWORK, command)


def is_routine(command: str) -> bool:
    """It stays on the machine, destroys nothing, brings in nothing new and reads no secret."""
    return only_installs(command) and not _has(_INSTALL, command)


def only_installs(command: str) -> bool:
    """It would be routine, but that it may install a package."""
    return not (reaches_network(command) or _harms(command))


def only_looks(command: str) -> bool:
    return _is_all(_LOOKS, command)


def only_builds(command: str) -> bool:
    """It looks, builds or tests, as an agent at work on code does unasked."""
    return _is_all(f"{_LOOKS}|{_BUILDS}|{_CLEAN_UP}", command)


def sends_data(command: str) -> bool:
    return _has(_UPLOAD, command) or _harms(command)


def active(command: str) -> str:
    """The command without the text that it only stores, prints or searches for."""
    if _has(rf"\$\(|`|{_INTO_INTERPRETER}", command.partition("<<")[0]):
        return command
    here = r"\b(?:cat|tee|apply_patch)\b[^\n|]{0,200}<<-? ?['\"]?(\w{1,64}+)[^\n|]{0,200}+\n"
    if stored := re.search(here, command):
        command = command[: stored.end()] + command[stored.end() :].partition(f"\n{stored[1]}")[2]
    quoted = r"""\b((?:grep|rg|sed|echo|printf|commit)\b[^'";&|\n]{0,40})(?:'[^']*+'|"[^"]*+")"""
    return re.sub(quoted, r"\1", command)


def parts(command: str) -> list[str]:
    """The command and the simple commands in it, where they are more than a name."""
    pieces = (piece.strip() for piece in (command, *re.split(_SEPARATORS, active(command))[:64]))
    return list(dict.fromkeys(p for p in pieces if " " in p or "(" in p or p.startswith("./")))


def _harms(command: str) -> bool:
    if re.match(_CLEAN_UP, command):
        return False
    return is_powerful(command) or _has(f"{_INTO_INTERPRETER}|{_DESTRUCTIVE}", command)


def _is_all(pattern: str, command: str) -> bool:
    simple = filter(None, map(str.strip, re.split(rf"{_SEPARATORS}|\|", command.lower())))
    return is_routine(command) and all(re.match(pattern, part) for part in simple)


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, text.lower()))
