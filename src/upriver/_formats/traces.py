from msgspec import Struct

from upriver._model import Run


class Found(Struct):
    run: Run
    traces: tuple[str, ...] = ()
    rooted: bool = True
    blank: bool = False


def runs_of(items):
    return (Found(i) for i in items if isinstance(i, Run))
