"""Secrets that are known by their own shape: providers' tokens and password hashes."""

from functools import partial

from upriver._secrets.syntax import WORD_START, Finder, Span, Text, compiled, is_more_than_words

_DASHED = r"[\w-]{10,}+"
_LONG_DASHED = r"[\w-]{24,}+"
_ALPHANUMERIC = r"[A-Za-z0-9]{20,}+"
_BASE64 = r"(?>[\w+/=-]|\\{1,32}+/){30,}+"
_DOTTED = r"[\w.-]{20,}+"
_HASH = r"(?>[\w./+=$,]|\\{1,32}+/){20,512}(?<!,)"

# The pattern of what follows, and the prefixes that it follows.
_SHAPES = {
    _DASHED: (
        "sk- sk_live_ sk_test_ rk_live_ rk_test_ "  # OpenAI, Anthropic, Stripe
        "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xoxc- xoxd- xapp- "  # Slack
        "glpat- gldt- glrt- glptt- glcbt- gloas- github_pat_ pypi-AgE"
    ),
    _ALPHANUMERIC: (
        "ghp_ gho_ ghs_ ghu_ ghr_ npm_ hf_ gsk_ whsec_ r8_ sk_ sbp_ ntn_ secret_ lin_api_ "
        "shpat_ shpss_ shpca_ shppa_ dop_v1_ doo_v1_ dor_v1_ rubygems_ pul- nfp_ xai- pplx- "
        "key- dapi NRAK- NRII- pat-na1- pat-eu1- AGE-SECRET-KEY-1"
    ),
    _LONG_DASHED: (
        "AIza GOCSPX- dckr_pat_ glsa_ sq0atp- sq0csp- tvly- nvapi- lsv2_ pcsk_ figd_ PMAK- "
        "sb_secret_ tskey- xkeysib- sntryu_ CCIPAT_ pscale_tkn_ pscale_pw_ hvs. hvb. 1//0 "
        "atlasv1. cfut_ vercel_blob_rw_"
    ),
    _DOTTED: "ya29. dp.pt. dp.st. sl.u. sl.B",
    _BASE64: "ATATT3 ABSK glc_ ops_eyJ sntrys_ fm2_ IQoJb3JpZ2lu FwoGZXIvYXdz",
    _HASH: "$2a$ $2b$ $2y$ $apr1$ $argon2 $5$ $6$ $y$ $pbkdf2 pbkdf2_sha256$",
    r"[0-9A-Z]{16}(?![A-Za-z0-9])": "AKIA ASIA",
    r"[\w-]{22}\.[\w-]{43}": "SG.",
    r"(?<![_-]eyJ)[\w-]{8,512}+\.[\w-]{8,}+\.[\w-]{8,}+": "eyJ",  # a JSON Web Token
}


def _find(pattern: str, text: Text, start: int, end: int) -> tuple[list[Span], int]:
    found = compiled(pattern).match(text.raw, start)
    if not found:
        return [], end
    return [found.span()] if is_more_than_words(found[0]) else [], found.end()


def _pattern(prefix: str, rest: str) -> str:
    literal = prefix.replace(".", r"\.").replace("$", r"\$")
    return WORD_START + literal + rest


FINDERS: list[tuple[str, Finder]] = [
    (prefix.lower(), partial(_find, _pattern(prefix, rest)))
    for rest, prefixes in _SHAPES.items()
    for prefix in prefixes.split()
]
