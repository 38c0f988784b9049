"""Lets code on an event loop use the database: a thread answers all waiting requests with one call."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from django.db import connection

Request = TypeVar("Request")
Answer = TypeVar("Answer")

MOST_IN_A_BATCH = 200
IDLE_SECONDS = 1  # after which the thread ends, and gives up its database connection


class BatchingThread(Generic[Request, Answer]):
    """`answer_all` takes a batch of requests, and returns an answer for each. The thread exists only while in use."""

    def __init__(self, name: str, answer_all: Callable[[Sequence[Request]], Sequence[Answer]]) -> None:
        self._name = name
        self._answer_all = answer_all
        self._waiting: deque[tuple[Request, Future[Answer]]] = deque()
        self._has_requests = threading.Condition()
        self._is_running = False

    async def ask(self, request: Request) -> Answer:
        """Raises whatever `answer_all` raised for the request's batch."""
        answer: Future[Answer] = Future()
        with self._has_requests:
            self._waiting.append((request, answer))
            self._has_requests.notify()
            if not self._is_running:
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._is_running = True
        return await asyncio.wrap_future(answer)

    def _work(self) -> None:
        while batch := self._next_batch():
            self._answer([(request, answer) for request, answer in batch if answer.set_running_or_notify_cancel()])
        connection.close()

    def _next_batch(self) -> list[tuple[Request, Future[Answer]]]:
        with self._has_requests:
            self._is_running = self._has_requests.wait_for(lambda: bool(self._waiting), IDLE_SECONDS)
            return [self._waiting.popleft() for _ in range(min(len(self._waiting), MOST_IN_A_BATCH))]

    def _answer(self, batch: list[tuple[Request, Future[Answer]]]) -> None:
        try:
            answers = self._answer_all([request for request, _ in batch])
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
            connection.close()  # it may be broken
        else:
            for (_, future), answer in zip(batch, answers, strict=True):
                future.set_result(answer)
