"""Takes credentials out of the URL that a trace was read from, before it is shown."""

import re


def without_credentials(text: str) -> str:
    """`text` with no user name, password or query in its URLs. A query may be a signature."""
    if "://" not in text:
        return text
    text = re.sub(r"(?<=://)[^/\s]{1,2000}@", "", text)
    return re.sub(r"(://[^\s?]*+)(?:\?[^\s'\"]*[^\s'\":,])?", r"\1", text)
