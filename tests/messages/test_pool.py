from upriver._messages.pool import MessagePool
from upriver._model import Content, Message

HELLO, YES, NO = (Message("user", Content(text)) for text in ("hello", "yes", "no"))


def test_conversations_share_their_common_start():
    messages = []
    pool = MessagePool(messages)
    assert [pool.extend([HELLO, last], None) for last in (YES, NO, YES)] == [1, 2, 1]
    assert [message.previous for message in messages] == [None, 0, 0]


def test_the_same_text_at_another_place_is_another_message():
    assert MessagePool([]).extend([YES, YES], None) == 1
