"""What is refused. A JSON dump of 2,000 Clusters with their pods is about 250 MiB, 15 levels deep."""

from collections.abc import Iterator
from contextlib import contextmanager

from cnpg_unstick.model.errors import InputError
from cnpg_unstick.sources.fields import BadObjectError

MOST_BYTES = 2**30  # of all input together, zip files counted unpacked
LOG_TAIL = 2**20  # what is read of each log, and all that counts of it
MOST_FILES = 100_000
DEEPEST = 100
MOST_ALIASED_NODES = 1_000_000


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Names the place of an object that is malformed."""
    try:
        yield
    except BadObjectError as error:
        raise InputError(f"{where}: {error}.") from error
