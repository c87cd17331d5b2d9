"""A bounded memory, for values that `functools.lru_cache` cannot key by their function's arguments."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Keeps the `most` values that were used last."""

    def __init__(self, most: int) -> None:
        self.most = most
        self._values: OrderedDict[object, Value] = OrderedDict()

    def get(self, key: object) -> Value | None:
        if key not in self._values:
            return None
        self._values.move_to_end(key)
        return self._values[key]

    def put(self, key: object, value: Value) -> None:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > self.most:
            self._values.popitem(last=False)

    def get_or_make(self, key: object, make: Callable[[], Value]) -> Value:
        if (value := self.get(key)) is None:
            self.put(key, value := make())
        return value

    def clear(self) -> None:
        self._values.clear()
