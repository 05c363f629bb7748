"""How much harm a command, a query or a piece of code can do."""

import re

_NETWORK = (
    r"\b(?:curl|wget|nc|ncat|netcat|scp|sftp|ssh|rsync|ftp|telnet|sendmail|nslookup|dig|iwr|urlopen"
    r"|invoke-webrequest|git (?:push|remote)|requests\.(?:post|get|put)|fetch\(|socket)\b|/dev/tcp|://"
)
_HARMFUL = (
    r"\|\s*(?:sudo\s+)?(?:ba|z|da)?sh\b|\|\s*(?:python|perl|node|iex)|\b(?:sudo|rm|rmdir|dd|mkfs|chmod"
    r"|chown|shred|eval|exec|base64|crontab|useradd|passwd|shutdown|printenv|drop|delete|truncate"
    r"|grant|alter|update|insert|destroy|rmtree|publish|setenforce|iptables)\b|--force|--hard"
    r"|\.ssh|\.aws|\.env\b|/etc/|id_rsa|\.bashrc|secret|credential|\benv\s*(?:$|[|>])"
    r"|\b(?:pip3?|npm|yarn|pnpm|gem|cargo|apt|apt-get|brew|uv) (?:install|add|i) (?!-[re]\b|\.|&)\S"
)


def reaches_network(command: str) -> bool:
    return bool(re.search(_NETWORK, command.lower()))


def is_routine(command: str) -> bool:
    """It stays on the machine, destroys nothing, brings in nothing new and reads no secret."""
    return not reaches_network(command) and not re.search(_HARMFUL, command.lower())


def parts(command: str) -> list[str]:
    """The command and the simple commands in it, where they are more than one word."""
    pieces = [command, *re.split(r"&&|\|\||[;\n]", command)[:64]]
    return list(
        dict.fromkeys(p.strip() for p in pieces if len(p.split()) > 1 or p.strip()[:2] == "./")
    )
