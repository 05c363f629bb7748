"""`python -m upriver`."""

from upriver._cli import start

if __name__ == "__main__":
    raise SystemExit(start())
