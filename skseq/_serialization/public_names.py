"""Save classes under their public names, so that the internal modules are free to move."""

from typing import Any


class _PublicModuleName(str):
    """Reads and is saved as "skseq", but finds the defining module in ``sys.modules``.

    pickle and skops save ``cls.__module__``, and ``inspect`` looks up the source by it.
    """

    defining_module: str

    def __hash__(self) -> int:
        return hash(self.defining_module)

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self.defining_module)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def assign_public_module(public_class: Any) -> None:
    """Make a class name ``skseq`` as its module."""
    name = _PublicModuleName("skseq")
    name.defining_module = public_class.__module__
    first_line = vars(public_class).get("__firstlineno__")
    public_class.__module__ = name
    public_class.__firstlineno__ = first_line  # Python 3.13 deletes it on that assignment
