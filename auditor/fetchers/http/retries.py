"""Which failures are worth another attempt, and after how long."""

import re
import time

from auditor import limits
from auditor.errors import FetchError, RateLimited
from auditor.fetchers.http.replies import Reply, whole_number

# 501 and 505 say that the request itself cannot be served.
_SERVER_FAULTS = frozenset({408, *range(500, 600)}) - {501, 505}
# GitHub marks this kind of limit in no other way than by its message.
_SECONDARY_LIMIT = re.compile(rb"secondary rate limit|abuse detection", re.IGNORECASE)
_SECONDARY_LIMIT_SECONDS = 60


class Transient(FetchError):
    """A failure that may pass. `refused` means that the server certainly did not act on the request."""

    def __init__(
        self, message: str, status: int | None = None, *, refused: bool = False, after: float | None = None
    ) -> None:
        super().__init__(message, status)
        self.refused = refused
        self.after = after

    def pause(self, failures: int) -> float:
        """The seconds to wait before the next attempt."""
        if self.after is not None:
            return self.after
        return _doubled(limits.BACKOFF_SECONDS, failures)

    def lasting(self, message: str) -> FetchError:
        """The error to raise when no further attempt will be made."""
        return FetchError(message, self.status)


class Unreachable(Transient):
    """No connection was made."""


class _Throttled(Transient):
    def lasting(self, message: str) -> FetchError:
        return RateLimited(message, self.status)


class _SecondaryLimit(_Throttled):
    def pause(self, failures: int) -> float:
        return min(_doubled(_SECONDARY_LIMIT_SECONDS, failures), limits.RETRY_AFTER_SECONDS)


def raise_if_transient(reply: Reply) -> None:
    after = _retry_after(reply)
    if reply.status in _SERVER_FAULTS:
        raise Transient(reply.summary, reply.status, after=after)
    if reply.status not in (403, 429):
        return

    message = f"{reply.summary}: a rate limit"
    if not reply.signed_in:
        message += " on requests without credentials"
    quota_is_spent = reply.headers.get("x-ratelimit-remaining") == "0"
    quota_returns_at = whole_number(reply.headers.get("x-ratelimit-reset", ""))
    if after is None and quota_is_spent and quota_returns_at:
        after = _seconds_until(quota_returns_at, reply) + 1
    if after is None and _SECONDARY_LIMIT.search(reply.body):
        raise _SecondaryLimit(message, reply.status, refused=True)
    # Any other 403 is a matter of permission, and pressing on can get an address blocked.
    if after is not None or quota_is_spent or reply.status == 429:
        raise _Throttled(message, reply.status, refused=True, after=after)


def _doubled(first_pause: float, failures: int) -> float:
    return first_pause * 2.0 ** (failures - 1)


def _retry_after(reply: Reply) -> float | None:
    """The header holds a date or a number of seconds."""
    value = reply.headers.get("retry-after", "").strip()
    moment = _timestamp(value)
    if moment:
        return _seconds_until(moment, reply)
    return whole_number(value)


def _seconds_until(moment: float, reply: Reply) -> float:
    """By the server's clock, as this machine's may be wrong."""
    now = _timestamp(reply.headers.get("date", "")) or time.time()
    return max(0, moment - now)


def _timestamp(date: str) -> float | None:
    # It brings socket and random, which a run on local files need not wait for.
    from email.utils import mktime_tz, parsedate_tz

    try:
        parsed = parsedate_tz(date)
        if not parsed:
            return None
        return mktime_tz(parsed)
    except (ValueError, OverflowError):
        return None
