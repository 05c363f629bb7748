"""`python -m upriver`."""

from upriver._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
