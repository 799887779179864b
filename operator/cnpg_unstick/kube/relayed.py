"""Reads that the API server passes on to a pod or a kubelet. Its own refusal says nothing about either."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import aiohttp

from cnpg_unstick.kube.api import NO_ANSWER, ApiError
from cnpg_unstick.kube.client import seconds_asked_for

_LONGEST_WAIT = 5  # seconds. After more, the objects that were read before would be out of date


def relayed_error(
    status: int, message: str, headers: Mapping[str, str], *, is_own_fault: bool = False
) -> ApiError:
    """`is_own_fault`: a 5xx that is known to come from the API server itself."""
    wait = (
        seconds_asked_for(headers.get("Retry-After", "")) if status == 429 or "Retry-After" in headers else 0
    )
    return ApiError(status, message, wait, not_passed_on=is_own_fault)


def is_the_proxys_own_fault(status: int, content: bytes) -> bool:
    """A manager fails in plain text. The API server sends a Status, with set words if it tried the pod."""
    if status < 500 or b"error trying to reach service" in content.lower():
        return False
    try:
        answer = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return isinstance(answer, dict) and answer.get("kind") == "Status"


@contextmanager
def reaching_the_api_server() -> Iterator[None]:
    """Had the pod hung up, the API server would have said so."""
    try:
        yield
    except aiohttp.ClientConnectionError as error:
        raise ApiError(NO_ANSWER, f"cannot reach the API server: {error}", not_passed_on=True) from error


def is_briefly_busy(error: ApiError) -> bool:
    """A longer Retry-After is left to the caller, who begins anew after it."""
    return error.not_passed_on and 0 < error.retry_after <= _LONGEST_WAIT
