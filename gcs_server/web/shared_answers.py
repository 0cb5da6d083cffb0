"""An answer that is costly and the same for everyone is made once for all who are waiting."""

import asyncio
import time
from collections.abc import Callable

from fastapi.concurrency import run_in_threadpool

from gcs_server.recent import Recent

REST_A_MAKING = 4
LONGEST_REST_S = 5
KEPT = 4


class SharedAnswers:
    def __init__(self, make: Callable[[str], str]) -> None:
        self._make, self._turn = make, asyncio.Lock()
        self._latest: Recent[str, tuple[float, str]] = Recent(KEPT)
        """When each was begun, and its text."""
        self._rest_until_s = 0.0

    async def answer(self, key: str) -> str:
        """One that was begun after this call, so it is never stale."""
        asked_s = time.perf_counter()
        async with self._turn:
            begun_s, text = self._latest.get(key, (asked_s, ""))
            if begun_s <= asked_s:
                await asyncio.sleep(self._rest_until_s - time.perf_counter())
                begun_s = time.perf_counter()
                text = await run_in_threadpool(self._make, key)
                done_s = time.perf_counter()
                self._rest_until_s = done_s + min(LONGEST_REST_S, REST_A_MAKING * (done_s - begun_s))
                self._latest.keep(key, (begun_s, text))
            return text
