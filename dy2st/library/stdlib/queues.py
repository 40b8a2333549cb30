"""What `heapq` and `deque` do in C, in plain Python."""

import heapq
import operator
from collections import deque
from typing import Any

from dy2st.library.registry import register

TRACED = True


def _rise(heap: list[Any], top: int, place: int, item: Any) -> None:
    while place > top and item < (parent := heap[(place - 1) // 2]):
        heap[place], place = parent, (place - 1) // 2
    heap[place] = item


def _sink(heap: list[Any], top: int, item: Any) -> None:
    """The gap goes down to a leaf and the item rises from there, which settles ties as C does."""
    place, size = top, len(heap)
    while (child := 2 * place + 1) < size:
        if child + 1 < size and not heap[child] < heap[child + 1]:
            child += 1
        heap[place], place = heap[child], child
    _rise(heap, top, place, item)


def _require_list(heap: Any) -> None:
    if not isinstance(heap, list):
        raise TypeError("heap argument must be a list")


@register(heapq.heappush)
def heappush(heap: list[Any], item: Any, /) -> None:
    _require_list(heap)
    heap.append(item)
    _rise(heap, 0, len(heap) - 1, item)


@register(heapq.heappop)
def heappop(heap: list[Any], /) -> Any:
    _require_list(heap)
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


@register(heapq.heapreplace)
def heapreplace(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    least = heap[0]
    _sink(heap, 0, item)
    return least


@register(heapq.heappushpop)
def heappushpop(heap: list[Any], item: Any, /) -> Any:
    _require_list(heap)
    return heapreplace(heap, item) if heap and heap[0] < item else item


@register(heapq.heapify)
def heapify(heap: list[Any], /) -> None:
    _require_list(heap)
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sink(heap, top, heap[top])


@register(heapq.nsmallest)
def nsmallest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key)[: max(n, 0)]


@register(heapq.nlargest)
def nlargest(n: int, iterable: Any, key: Any = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


@register(deque.extendleft)
def extendleft(queue: deque[Any], iterable: Any, /) -> None:
    for item in list(iterable):
        queue.appendleft(item)


@register(deque.rotate)
def rotate(queue: deque[Any], n: int = 1, /) -> None:
    for _ in range(-operator.index(n) % max(len(queue), 1)):
        queue.append(queue.popleft())
