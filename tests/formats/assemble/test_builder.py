from formats.story import messages

from upriver._formats.assemble.builder import RunBuilder
from upriver._messages.reading import read_messages
from upriver._model import Run


def test_a_chat_given_in_several_goes_is_the_same_run():
    written = [
        *messages("anthropic"),
        {"role": "assistant", "content": [{"type": "x", "args": "y"}]},
    ]
    whole, growing = RunBuilder(Run("r")), RunBuilder(Run("r"))
    whole.transcript(read_messages(written, "user"))
    counts = []
    for message in written:
        growing.transcript(read_messages([message], "user"))
        counts.append(len(growing.so_far().steps))
    assert counts == [0, 0, 2, 2, 4, 4, 5, 6]
    assert len(growing.so_far().gaps) == 1
    assert growing.finish() == whole.finish()
