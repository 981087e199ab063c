"""What a matcher has worked out about key points and topics, which come again with every call."""

from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Bounded. Arguments do not stay in it: they seldom come twice, and are people's own words."""

    def __init__(self, most_bytes: int = 32 * 2**20) -> None:
        self._entries: LRUCache = LRUCache(most_bytes, getsizeof=itemgetter(1))

    def get(self, key: Hashable) -> Value | None:
        return self._entries.get(key, (None,))[0]

    def put(self, key: Hashable, value: Value, size: int) -> None:
        """`size` is about that of key and value, in bytes."""
        if size <= self._entries.maxsize:
            self._entries[key] = value, size
