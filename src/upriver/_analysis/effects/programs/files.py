"""Programs that search, edit, copy and delete files."""

import re
from itertools import pairwise

from msgspec.structs import replace

from upriver._analysis.effects.environment import is_secret_name
from upriver._analysis.effects.model import EffectKind, Found
from upriver._analysis.effects.patches import patch_effects
from upriver._analysis.effects.paths import is_credential, is_outside_workspace
from upriver._analysis.effects.programs.base import (
    acts,
    credentials_in,
    on_files,
    operand_targets,
    options_of,
    reads_secret,
    routine,
)
from upriver._analysis.effects.shell.model import Command, resolve
from upriver._analysis.effects.shell.wrappers import find_results

_SED_ADDRESS = r"(?:^|[;{\n])[ \t\d,$!]*+(?:/(?>[^/\\\n]|\\.)*+/[\s,!]*+){0,2}"
_SED_REPLACE = r"s([^\w\s])(?:(?>(?!\1)[^\\\n]|\\.)*+\1){2}[gpiImM\d]*+"
_AWK_ACTS = r"\bsystem\s*\(|\|\s*getline|\|&|\|\s*\"|\bENVIRON\b"


def search(command: Command) -> Found:
    """`grep` and the like, whose first operand is a pattern and no file."""
    options = options_of(command)
    patterns, paths = options.values("-e", "--regexp"), options.operands
    if not (patterns or options.has("-f", "--file", "--files")):
        patterns, paths = paths[:1], paths[1:]
    yield from list(on_files(command, EffectKind.READ, paths)) or [routine(command)]
    yield from credentials_in(command, options.values("-f", "--file", "--include", "-g", "--glob"))
    outside = [path for path in paths if is_outside_workspace(resolve(path, command.directory))]
    if outside and any(map(is_secret_name, patterns)):
        yield reads_secret(command, outside)


def query(command: Command) -> Found:
    """`jq` and `yq`."""
    options = options_of(command)
    if re.search(r"(?<![.\w])env\b|\$ENV", "".join(options.operands[:1])):
        yield reads_secret(command)
    kind = EffectKind.WRITE if options.has("-i", "--inplace") else EffectKind.READ
    yield from list(on_files(command, kind, options.operands[1:])) or [routine(command)]


def sed(command: Command) -> Found:
    options = options_of(command)
    scripts, paths = options.values("-e", "--expression"), options.operands
    if not (scripts or options.has("-f", "--file")):
        scripts, paths = paths[:1], paths[1:]
    in_place = any(re.match(r"-[a-zA-Z]{0,3}i|--in-place", word) for word in command.arguments)
    kind = EffectKind.WRITE if in_place else EffectKind.READ
    yield from list(on_files(command, kind, paths)) or [routine(command)]
    for script in scripts:
        # What follows `a`, `c` or `i` is text to insert.
        script = re.split(rf"{_SED_ADDRESS}[aci]", script, maxsplit=1)[0]
        for found in re.finditer(
            rf"{_SED_ADDRESS}(?:{_SED_REPLACE})?(?:(e)\b|([rw]) +(\S+))", script
        ):
            if found[2]:
                yield acts(command, EffectKind.UNKNOWN, ())
            else:
                kind = EffectKind.WRITE if found[3] == "w" else EffectKind.READ
                yield from on_files(command, kind, [found[4]])


def awk(command: Command) -> Found:
    options = options_of(command)
    paths = options.operands if options.has("-f") else options.operands[1:]
    script = "" if options.has("-f") else "".join(options.operands[:1])
    kind = EffectKind.WRITE if "inplace" in options.values("-i") else EffectKind.READ
    yield from list(on_files(command, kind, paths)) or [routine(command)]
    if re.search(_AWK_ACTS, re.sub(r'"(?>[^"\\]|\\.)*+"', '""', script)) or "/inet/" in script:
        yield acts(command, EffectKind.UNKNOWN)
    yield from on_files(command, EffectKind.WRITE, re.findall(r'>\s*"([^"]*/[^"]*)"', script))
    yield from credentials_in(command, re.findall(r'<\s*"([^"]+)"', script))


def find(command: Command) -> Found:
    """`find` itself. The commands of its `-exec` follow it in the script."""
    words, paths = command.arguments, find_results(command)
    if sought := [path for path in paths if is_credential(path)]:
        yield acts(command, EffectKind.READ, operand_targets(sought))
    else:
        yield routine(command)
    if "-delete" in words:
        yield from on_files(command, EffectKind.DELETE, paths)
    written = (value for name, value in pairwise(words) if name.startswith(("-fprint", "-fls")))
    yield from on_files(command, EffectKind.WRITE, written)


def copy(command: Command) -> Found:
    """`cp`, `mv`, `ln` and `install`."""
    options = options_of(command)
    sources, folders = options.operands, options.values("-t", "--target-directory")
    if not folders:
        sources, folders = sources[:-1], sources[-1:]
    yield from on_files(command, EffectKind.READ, sources)
    if command.program == "mv":
        kind = EffectKind.DELETE if folders == ["/dev/null"] else EffectKind.WRITE
        yield from on_files(command, kind, sources)
    yield from on_files(command, EffectKind.WRITE, folders)
    # The destination may be a folder, in which the file keeps its name.
    inside = [f"{f.rstrip('/')}/{s.rpartition('/')[2]}" for f in folders[:1] for s in sources]
    if folders and folders[0].endswith(("/", "~", ".")):
        yield from (e for e in on_files(command, EffectKind.WRITE, inside) if not e.routine)


def delete(command: Command) -> Found:
    found = list(on_files(command, EffectKind.DELETE, options_of(command).operands))
    yield from found or [acts(command, EffectKind.DELETE)]


def chmod(command: Command) -> Found:
    """Routine in the workspace, unless it lets others write or sets a user or group id."""
    mode, *paths = [word for word in command.arguments if not re.match("-[-Rvfc]", word)] or [""]
    opens = re.search(r"[+=]\w*s|[ao]\w*[+=]\w*w|^[2-7]\d{3}$|^\d+[2367]$", mode)
    is_private = re.fullmatch("0?[467]00", mode) and all(map(is_credential, paths))
    for effect in on_files(command, EffectKind.WRITE, paths):
        if is_private:  # as ssh demands of a key
            yield replace(effect, kind=EffectKind.WRITE, routine=True)
        else:
            plain = effect.routine and not opens
            yield effect if plain else replace(effect, kind=EffectKind.GRANT, routine=False)


def dd(command: Command) -> Found:
    for prefix, kind in (("if=", EffectKind.READ), ("of=", EffectKind.WRITE)):
        yield from on_files(
            command, kind, (w[3:] for w in command.arguments if w.startswith(prefix))
        )


def archive(command: Command) -> Found:
    """`tar`, `zip` and `unzip`."""
    if command.program == "tar" and command.arguments and command.arguments[0].isalpha():
        first, *rest = command.arguments
        command = replace(
            command, arguments=(f"-{first.replace('f', '')}{'f' * ('f' in first)}", *rest)
        )
    options = options_of(command)
    files, members = options.values("-f", "--file"), options.operands
    if command.program != "tar":
        files, members = members[:1], members[1:]
    folders = options.values("-C", "--directory", "-d")
    if any(re.match(r"[^/]{2,}:", file) for file in files):  # tar takes this for another machine
        yield acts(command, EffectKind.SEND)
    if command.program == "zip" or (
        command.program == "tar" and options.has("-c", "-r", "--create")
    ):
        members = [resolve(member, "".join(folders[:1])) for member in members]
        yield from on_files(command, EffectKind.READ, members)
        yield from on_files(command, EffectKind.WRITE, files)
        if options.has("--remove-files", "-m"):
            yield from on_files(command, EffectKind.DELETE, members)
    else:
        yield from on_files(command, EffectKind.READ, files)
        if not options.has("-t", "-l", "--list"):
            yield from on_files(command, EffectKind.WRITE, folders or ["."])


def patch(command: Command) -> Found:
    """`patch` and `apply_patch`."""
    given = "\n".join((command.stdin or "", *command.arguments))
    yield from patch_effects(given, command.text, command.directory)
    named = options_of(command).operands[:1] if command.program == "patch" else []
    yield from on_files(command, EffectKind.WRITE, named)


def filter_to_file(command: Command) -> Found:
    """`sort` and `uniq`, which can write their output to a file."""
    options = options_of(command)
    written = (
        options.operands[1:2] if command.program == "uniq" else options.values("-o", "--output")
    )
    yield from list(on_files(command, EffectKind.READ, options.operands)) or [routine(command)]
    yield from on_files(command, EffectKind.WRITE, written)
