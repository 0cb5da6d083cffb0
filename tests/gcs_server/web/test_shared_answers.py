import asyncio
import threading

import pytest

from gcs_server.errors import NotFound
from gcs_server.web.shared_answers import SharedAnswers


async def test_those_who_wait_share_an_answer_that_is_newer_than_their_call():
    made, begun, may_end = [], threading.Event(), threading.Event()

    def make(key):
        if key == "gone":
            raise NotFound("there is no such incident")
        made.append(key)
        begun.set()
        may_end.wait()
        return f"{key} {len(made)}"

    shared = SharedAnswers(make)
    first = asyncio.ensure_future(shared.answer("a"))
    await asyncio.to_thread(begun.wait)
    later = asyncio.gather(*map(shared.answer, "aaba"))
    await asyncio.sleep(0)
    may_end.set()
    assert [await first, *await later] == ["a 1", "a 2", "a 2", "b 3", "a 2"]
    with pytest.raises(NotFound):
        await shared.answer("gone")
    assert await shared.answer("a") == "a 4"
