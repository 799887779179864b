"""JSON logs on standard error, ours and the libraries' alike."""

import logging
import sys
import traceback
from collections.abc import Hashable

import structlog
from structlog.typing import EventDict, ExcInfo, Processor

from cnpg_unstick.model.text import excerpt

log = structlog.stdlib.get_logger("cnpg-unstick")


def _traceback(exc_info: ExcInfo) -> str:
    """Without local variables, and with only an excerpt of each message: both may hold secrets."""
    chain: list[BaseException] = []
    error: BaseException | None = exc_info[1]
    while error is not None and error not in chain:
        chain.append(error)
        cause = error.__cause__ or error.__context__
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else cause
    return "\n".join(
        "Traceback (most recent call last):\n"
        + "".join(traceback.format_tb(each.__traceback__))
        + f"{type(each).__name__}: {excerpt(str(each))}"
        for each in reversed(chain)
    )


def _excerpt_of_event(_logger: object, _level: str, entry: EventDict) -> EventDict:
    """A library may log the object or the answer that it failed on."""
    return {**entry, "event": excerpt(str(entry["event"]))}


def configure_logging(level: str) -> None:
    shared: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.ExceptionRenderer(_traceback),
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *shared,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*shared, _excerpt_of_event],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    # The libraries stay at warnings: below that they log every event, and some of them whole objects.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("cnpg-unstick").setLevel(level.upper())
    # Kopf logs each retry. The supervisor of the watches says the same thing once.
    logging.getLogger("kopf").setLevel(logging.WARNING if level == "debug" else logging.CRITICAL)


class Complaints:
    """Logs a lasting problem when it begins or changes, rather than each time it is met."""

    def __init__(self) -> None:
        self._open: dict[Hashable, str] = {}

    def add(self, about: Hashable, event: str, cause: str, **context: str) -> None:
        if self._open.get(about) != cause:
            self._open[about] = cause
            log.warning(event, cause=cause, **context)

    def clear(self, about: Hashable) -> None:
        self._open.pop(about, None)
