"""Tensors with positional axes, over nodes with named dimensions.

An axis is a run of dimensions, outermost first: none for a size of 1, and several after a reshape
has merged axes. A node may lack dimensions of its axes, along which it is then constant.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ulpgate.tracing import nodes
from ulpgate.tracing.dims import Dims
from ulpgate.tracing.nodes import Node
from ulpgate.tracing.refusal import Refusal
from ulpgate.tracing.sizes import ONE, Size

Axis = tuple[str, ...]


@dataclass(frozen=True)
class Value:
    node: Node
    axes: tuple[Axis, ...]
    dims: Dims

    @staticmethod
    def filled(dims: Dims, shape: Sequence[Size], node: Node) -> Value:
        return Value(node, (), dims).expand(shape)

    @property
    def shape(self) -> list[Size]:
        return [self.dims.product(axis) for axis in self.axes]

    @property
    def names(self) -> list[str]:
        return [name for axis in self.axes for name in axis]

    def like(self, node: Node, axes: Iterable[Axis] | None = None) -> Value:
        return Value(node, self.axes if axes is None else tuple(axes), self.dims)

    def position(self, axis: int) -> Node:
        return flat_index(self.axes[axis])

    def permute(self, order: Iterable[int]) -> Value:
        return self.like(self.node, (self.axes[axis] for axis in order))

    def unsqueeze(self, axis: int) -> Value:
        axes = list(self.axes)
        axes.insert(axis % (len(axes) + 1), ())
        return self.like(self.node, axes)

    def expand(self, shape: Sequence[Size]) -> Value:
        axes: list[Axis] = [()] * (len(shape) - len(self.axes)) + list(self.axes)
        for i, size in enumerate(shape):
            if not axes[i] and size != ONE:
                axes[i] = (self.dims.of(size, [name for axis in axes for name in axis]),)
        return self.like(self.node, axes)

    def resized(self, axis: int, size: Size) -> Value:
        """Only the axes of a result that has another size along one: the node is not valid yet."""
        axes, shape = list(self.axes), self.shape
        axes[axis], shape[axis] = (), size
        return self.like(self.node, axes).expand(shape)

    def merge(self, axis: int) -> Value:
        """With at most one dimension along that axis."""
        if len(self.axes[axis]) < 2:
            return self
        whole = self.dims.of(self.shape[axis], self.names)
        node, axes = self.node, list(self.axes)
        if node.dims & set(axes[axis]):
            node = nodes.scatter(node, whole, self.position(axis))
        axes[axis] = (whole,)
        return self.like(node, axes)

    def at(self, places: Sequence[Axis | Node]) -> Node:
        """The element at a place along each axis: an index, or another axis's own position."""
        value = self
        indices: dict[str, Node] = {}
        for i, place in enumerate(places, len(self.axes) - len(places)):
            if i < 0 or not self.axes[i]:
                continue
            if isinstance(place, tuple) and self._sizes(place) == self._sizes(self.axes[i]):
                indices |= dict(zip(self.axes[i], map(nodes.index, place), strict=True))
            else:
                value = value.merge(i)
                indices[value.axes[i][0]] = flat_index(place) if isinstance(place, tuple) else place
        return _substitute(value.node, indices, self.dims)

    def along(self, axis: int, place: Node, result: Value) -> Node:
        """The element at `place` along one axis, and at the result's own along the others."""
        places: list[Axis | Node] = list(result.axes)
        places[axis] = place
        return self.at(places)

    def reshape(self, shape: Sequence[Size]) -> Value:
        flat = self.like(self.node, [(name,) for name in self.names])
        ends = [0]  # of each new axis, among the flat ones
        for size in shape:
            done = ends[-1]
            while size != ONE:
                if done == len(flat.axes):
                    raise Refusal("this reshape holds for some sizes only")
                here = flat.shape[done]
                if (rest := size.over(here)) and self.dims.is_whole(rest):
                    size, done = rest, done + 1
                elif (inner := here.over(size)) and self.dims.is_whole(inner):
                    flat = flat._split(done, size, inner)
                elif done + 1 < len(flat.axes):
                    axes = list(flat.axes)
                    axes[done : done + 2] = [axes[done] + axes[done + 1]]
                    flat = flat.like(flat.node, axes).merge(done)
                else:
                    raise Refusal(f"this reshape cuts an axis of {here} into {size}")
            ends.append(done)
        names = flat.names
        return flat.like(flat.node, (tuple(names[a:b]) for a, b in itertools.pairwise(ends)))

    def _split(self, axis: int, outer: Size, inner: Size) -> Value:
        first = self.dims.of(outer, self.names)
        second = self.dims.of(inner, [*self.names, first])
        node = self.along(axis, flat_index((first, second)), self)
        return self.like(node, (*self.axes[:axis], (first,), (second,), *self.axes[axis + 1 :]))

    def _sizes(self, axis: Axis) -> list[Size]:
        return [self.dims.sizes[name] for name in axis]


def flat_index(axis: Axis) -> Node:
    position = nodes.lift(0)
    for i, name in enumerate(axis):
        position = (position * nodes.size(name) if i else position) + nodes.index(name)
    return position


def common_axes(values: Sequence[Value], avoid: Collection[str] = ()) -> tuple[Axis, ...]:
    """The axes of a broadcast, chosen so that few operands need their dimensions renamed."""
    dims, used = values[0].dims, list(avoid)
    taken = [name for value in values for name in value.names]
    axes = []
    for i in range(-max(len(value.axes) for value in values), 0):
        offers = [(value.axes[i], value.node.dims) for value in values if -i <= len(value.axes)]
        best, _ = max(offers, key=lambda o: (len(o[0]), len(o[1] & set(o[0]) - set(used))))
        start = len(used)
        for name in best:
            used.append(dims.of(dims.sizes[name], used + taken) if name in used else name)
        axes.append(tuple(used[start:]))
    return tuple(axes)


def _substitute(node: Node, indices: dict[str, Node], dims: Dims) -> Node:
    """Replaces all of those dimensions at once, though a gather replaces one at a time."""
    pending = {
        dim: at
        for dim, at in indices.items()
        if dim in node.dims and not (at.primitive == "index" and at.dims == {dim})
    }
    while pending:
        blockers = {dim: sorted(at.dims & pending.keys() - {dim}) for dim, at in pending.items()}
        dim = min(pending, key=lambda dim: len(blockers[dim]))
        if not blockers[dim]:
            node = nodes.gather(node, dim, pending.pop(dim))
            continue
        blocker = blockers[dim][0]
        spare = dims.of(dims.sizes[blocker], node.dims.union(*(at.dims for at in pending.values())))
        node = nodes.gather(node, blocker, nodes.index(spare))
        pending[spare] = pending.pop(blocker)
    return node
