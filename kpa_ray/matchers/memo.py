"""What a matcher has worked out about key points and topics, which come again with every call."""

from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")

_MOST_BYTES = 32 * 2**20


class Memo(Generic[Value]):
    """Bounded. Arguments are never put in: they seldom come twice, and are people's own words."""

    def __init__(self) -> None:
        self._entries: LRUCache = LRUCache(_MOST_BYTES, getsizeof=itemgetter(1))

    def get(self, key: Hashable) -> Value | None:
        return self._entries.get(key, (None,))[0]

    def put(self, key: Hashable, value: Value, size: int) -> None:
        """`size` is about that of key and value, in bytes."""
        if size <= _MOST_BYTES:
            self._entries[key] = value, size
