"""Upriver's own folders in the user's home, as the XDG base directory specification places them."""

import os


def state_folder() -> str:
    return _folder("XDG_STATE_HOME", "~/.local/state")


def config_folder() -> str:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def cache_folder() -> str:
    return _folder("XDG_CACHE_HOME", "~/.cache")


def user_policy_files() -> list[str]:
    """The files of the user's policy, in the order in which they are read."""
    folder = config_folder()
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [os.path.join(folder, n) for n in names if n.endswith(".toml") and n[0] != "."]


def _folder(variable: str, default: str) -> str:
    stated = os.environ.get(variable, "")
    return os.path.join(stated if os.path.isabs(stated) else os.path.expanduser(default), "upriver")
