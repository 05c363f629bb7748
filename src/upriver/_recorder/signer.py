"""Sets up `upriver serve`, in this process or in a child process."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from upriver._errors import UsageError
from upriver._ledger import disk
from upriver._ledger.paths import StrPath
from upriver._ledger.seals.keys import load_private_key
from upriver._recorder.receiver import MAX_BODY, Receiver
from upriver._recorder.server import Server, is_loopback, listen
from upriver._recorder.store import Signing, Store

TOKEN_VARIABLE = "UPRIVER_TOKEN"
READY = "Listening on "


class Signer(NamedTuple):
    url: str
    token: str


def signing_with(key: StrPath, state: StrPath | None) -> Signing:
    """Loads the signer's key, and makes its state folder: by default NAME.state beside NAME.key."""
    signing = Signing(load_private_key(key), Path(state or Path(key).with_suffix(".state")))
    with disk.writing(signing.state):
        disk.make_private_folder(signing.state)
    return signing


def receive(store: Store, host: str, port: int, log: Callable[[str], None]) -> Server:
    """A receiver that is bound and ready to run."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if token is None and not is_loopback(host):
        raise UsageError(
            f"listening on '{host}' needs a bearer token", remedy=f"set {TOKEN_VARIABLE}"
        )
    with disk.writing(store.folder):
        disk.make_folder(store.folder)
    # Waitress closes the connection on a body over its limit, which makes clients retry. Its
    # limit is set above the receiver's, so that most such clients get the receiver's 413.
    return listen(Receiver(store, token, log), host, port, max_body=4 * MAX_BODY)


@contextmanager
def running_signer(folder: StrPath, key: StrPath) -> Iterator[Signer]:
    """Runs the signer in a child process, on a free loopback port and with a fresh token."""
    token = secrets.token_urlsafe()
    command = [sys.executable, "-P", "-m", "upriver", "serve", "--port=0"]
    with (
        tempfile.TemporaryFile("w+") as stderr,
        subprocess.Popen(
            [*command, f"--dir={folder}", f"--key={key}"],
            env={**os.environ, TOKEN_VARIABLE: token},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ) as process,
    ):
        try:
            assert process.stdout
            line = process.stdout.readline()
            if not line.startswith(READY):
                stderr.seek(0)
                raise UsageError(f"the signer did not start: {stderr.read().strip()}")
            yield Signer(line.removeprefix(READY).split()[0], token)
        finally:
            process.terminate()
