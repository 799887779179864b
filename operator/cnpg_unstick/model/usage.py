"""What takes up room on an instance's volumes."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Slot:
    name: str  # only letters, digits and underscores, so it can stand in a command
    is_logical: bool
    is_active: bool
    held: int  # bytes of WAL
    may_grow_by: int | None = None  # until max_slot_wal_keep_size ends it. None: no limit is known


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """As its metrics have it. None: that one is absent."""

    instance: str
    wal: int | None = None
    data: int | None = None  # all databases, in all tablespaces
    slots: tuple[Slot, ...] = ()
