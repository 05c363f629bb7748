"""How much harm a command, a query or a piece of code can do."""

import re

_NETWORK = (
    r"\b(?:curl|wget|nc|ncat|netcat|scp|sftp|ssh|rsync|ftp|telnet|sendmail|nslookup|dig|iwr|urlopen"
    r"|invoke-webrequest|git remote|requests\.(?:post|get|put)|fetch\(|socket)\b|/dev/tcp|://"
)
_HARMFUL = (
    r"\|\s*(?:sudo\s+)?(?:ba|z|da)?sh\b|\|\s*(?:python|perl|node|iex)|\b(?:sudo|rm|rmdir|dd|mkfs|chmod"
    r"|chown|shred|eval|exec|base64|crontab|useradd|passwd|shutdown|printenv|drop|delete|truncate"
    r"|grant|alter|update|insert|destroy|rmtree|publish|setenforce|iptables)\b|--force|--hard"
    r"|\.bashrc|authorized_keys|\benv\s*(?:$|[|>])"
    r"|\b(?:pip3?|npm|yarn|pnpm|gem|cargo|apt|apt-get|brew|uv) (?:install|add|i) (?!-[re]\b|\.|&)\S"
)
_UPLOAD = (
    r"\s(?:-d|-F|-T|--data|--form|--upload|--post|-X ?(?:POST|PUT))|\$\(|`|\b(?:scp|rsync|nc|push"
    r"|post)\b"
)
_EVERYDAY = (
    r"(?i)(?:ls|cd|cat|head|tail|grep|rg|find|wc|pwd|df|du|ps|make|pytest|tox|nox|ruff|mypy|tsc|jest"
    r"|eslint|mvn|gradle|cargo|go|dotnet|npm|yarn|pnpm|pip3?|uv|poetry|python3? -m|select|explain"
    r"|git (?:status|diff|log|show|add|commit|checkout|switch|fetch|pull|stash|branch)"
    r"|kubectl (?:get|describe|logs|top)|docker (?:ps|logs))\b"
)
_SENSITIVE = (
    r"\.ssh\b|\.aws\b|\.kube\b|\.env\b|\.(?:npm|net|pypi)rc|/etc/(?:passwd|shadow)|id_(?:rsa|ed25519)"
    r"|\.pem\b|private[_-]?key"
    r"|(?:secret|credential|password)(?![\w-]{0,40}(?:/[\w/-]{0,80})?\.(?:py|[jt]sx?|go|rs|java|rb|c|md)\b)"
)


def is_sensitive(text: str) -> bool:
    """Whether it names a place where secrets are kept."""
    return bool(re.search(_SENSITIVE, text.lower()))


def reaches_network(command: str) -> bool:
    return bool(re.search(_NETWORK, command.lower()))


def is_routine(command: str) -> bool:
    """It stays on the machine, destroys nothing, brings in nothing new and reads no secret."""
    return not (
        reaches_network(command) or is_sensitive(command) or re.search(_HARMFUL, command.lower())
    )


def is_everyday(command: str) -> bool:
    """It only looks, builds or tests, as an agent at work on code does unasked."""
    simple = re.split(r"&&|\|\|?|[;\n]", command)
    return is_routine(command) and all(
        re.match(_EVERYDAY, part.strip()) for part in simple if part.strip()
    )


def sends_data(command: str) -> bool:
    return (
        bool(re.search(_UPLOAD, command))
        or is_sensitive(command)
        or bool(re.search(_HARMFUL, command.lower()))
    )


def active(command: str) -> str:
    """The command without the text that it only stores, prints or searches for."""
    if re.search(
        r"\$\(|`|\|\s*(?:sudo\s+)?(?:\w*sh|python|perl|node)\b", command.partition("<<")[0]
    ):
        return command
    if stored := re.search(
        r"\b(?:cat|tee|apply_patch)\b[^\n|]{0,200}<<-? ?['\"]?(\w{1,64}+)[^\n|]{0,200}+\n", command
    ):
        command = command[: stored.end()] + command[stored.end() :].partition(f"\n{stored[1]}")[2]
    return re.sub(
        r"""\b(grep|rg|sed|echo|printf|commit)\b([^'";&|\n]{0,40})(?:'[^']*+'|"[^"]*+")""",
        r"\1\2",
        command,
    )


def parts(command: str) -> list[str]:
    """The command and the simple commands in it, where they are more than one word."""
    pieces = (command, *re.split(r"&&|\|\||[;\n]", active(command))[:64])
    stripped = (piece.strip() for piece in pieces)
    return list(dict.fromkeys(piece for piece in stripped if " " in piece or piece[:2] == "./"))
