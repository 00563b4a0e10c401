"""A store under an S3 prefix. Endpoint and credentials come from the usual AWS settings."""

import errno
import mimetypes
import random
import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os.path import commonprefix
from typing import Any

import s3fs
from aiohttp import ClientError as TransportError
from botocore.exceptions import BotoCoreError, ClientError

from flarepipe.errors import InputError, StoreError, redact
from flarepipe.store.backend import Backend

#: A lock that has not been renewed for this long belongs to a dead process.
LEASE_SECONDS = 30.0
_HOME = re.compile(r"s3://(?P<bucket>[a-z0-9][a-z0-9.-]{1,62})(/[^?@#*]*)?")
_PROBE = ".locks/.probe"
_LOST_RACE = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class S3Backend(Backend):
    failures = (OSError, BotoCoreError, ClientError, TransportError)
    lists_ranges = True

    def __init__(self, home: str) -> None:
        if not (parts := _HOME.fullmatch(home)):
            raise InputError(
                "FLAREPIPE_HOME must be a folder or s3://bucket/prefix. "
                "Give S3 credentials in the AWS_* variables, not in the address."
            )
        self.root = home.removeprefix("s3://").rstrip("/")
        self._leases: set[_Lease] = set()
        self._probed = False
        # Other hosts write too, so nothing may be remembered.
        self.fs = s3fs.S3FileSystem(
            use_listings_cache=False,
            skip_instance_cache=True,
            config_kwargs={"retries": {"mode": "standard"}},
        )
        try:
            # A missing bucket would otherwise read as an empty store.
            self.fs.call_s3(
                "list_objects_v2", Bucket=parts["bucket"], Prefix=self._name(""), MaxKeys=1
            )
        except (*self.failures, ValueError) as error:
            raise StoreError(f"Cannot open {home}: {redact(str(error))}") from None

    def location(self, key: str) -> str:
        return f"s3://{self.path(key)}"

    def write(self, key: str, data: bytes | memoryview) -> None:
        self._probe()
        if not all(lease.is_safe() for lease in list(self._leases)):
            raise OSError(errno.ENOLCK, "a lock could not be renewed in time; run this again")
        # Without its type, a browser downloads the page instead of showing it.
        kind = mimetypes.guess_type(key)[0] or "application/octet-stream"
        self.call("put_object", key, Body=bytes(data), ContentType=kind)

    def names(self, key: str, after: str, before: str) -> list[str]:
        bucket, prefix = self.root.partition("/")[0], self._name(f"{key}/")
        shared = commonprefix([after, before])  # noqa: RUF071 (letter by letter is meant)
        query = {"Prefix": prefix + shared}
        if after != shared:  # told to start after a folder, SeaweedFS lists nothing in it
            query["StartAfter"] = prefix + after
        found: list[str] = []
        while True:
            page = self.fs.call_s3("list_objects_v2", Bucket=bucket, Delimiter="/", **query)
            found += [entry["Key"].removeprefix(prefix) for entry in page.get("Contents", [])]
            if not page["IsTruncated"] or (found and found[-1] >= before):
                return sorted(n for n in found if after < n < before and not n.startswith("."))
            query["ContinuationToken"] = page["NextContinuationToken"]

    def stamp(self, info: dict[str, Any]) -> str:
        return info["ETag"].strip('"')

    def changed_at(self, info: dict[str, Any]) -> float:
        return info["LastModified"].timestamp()

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        self._probe()
        lease = _Lease(self, key)
        lease.acquire()
        self._leases.add(lease)
        try:
            yield
        finally:
            self._leases.remove(lease)
            lease.release()

    def call(self, operation: str, key: str, **arguments: Any) -> dict[str, Any]:
        bucket = self.root.partition("/")[0]
        return self.fs.call_s3(operation, Bucket=bucket, Key=self._name(key), **arguments)

    def write_if(self, key: str, body: bytes, etag: str | None) -> str | None:
        """Write if the object has this ETag, or given None is absent. Returns the new ETag."""
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        try:
            return self.call("put_object", key, Body=body, **condition)["ETag"]
        except OSError as error:
            # s3fs wraps the error of botocore, which has the code.
            if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") in _LOST_RACE:
                return None
            raise

    def _probe(self) -> None:
        """Before the first write, try two that must fail. Readers are never asked to write."""
        if self._probed:
            return
        created_twice = all(self.write_if(_PROBE, b"probe", None) for _ in range(2))
        if created_twice or self.write_if(_PROBE, b"probe", f'"{"0" * 32}"'):
            raise StoreError(
                f"The server of {self.location('')} ignores conditional writes (If-Match and "
                "If-None-Match), so locks would not hold and runs could overwrite each other. "
                "Upgrade the server, or keep the store on another or in a folder."
            )
        self._probed = True

    def _name(self, key: str) -> str:
        return f"{self.root}/{key}".partition("/")[2]


class _Lease:
    """A lock as an object that is empty when free, and that its holder keeps rewriting.

    Every write is conditional on the version last seen, so one contender wins. Expiry is timed by
    the waiter's own clock, so the hosts' clocks need not agree.
    """

    def __init__(self, backend: S3Backend, key: str) -> None:
        self._backend = backend
        self._key = key
        self._etag: str | None = None
        self._renewed = 0.0
        self._released = threading.Event()
        self._heartbeat = threading.Thread(target=self._beat, daemon=True)

    def acquire(self) -> None:
        unchanged_since = time.monotonic()
        while True:
            try:
                head = self._backend.call("head_object", self._key)
            except FileNotFoundError:
                head = {"ETag": None, "ContentLength": 0}
            if head["ETag"] != self._etag:
                self._etag, unchanged_since = head["ETag"], time.monotonic()
            abandoned = time.monotonic() - unchanged_since > LEASE_SECONDS
            if (head["ContentLength"] == 0 or abandoned) and self._replace(uuid.uuid4().bytes):
                self._heartbeat.start()
                return
            time.sleep(random.uniform(0.05, 0.5))

    def is_safe(self) -> bool:
        """Whether a write begun now has time to end before anyone may take the lock over."""
        return time.monotonic() - self._renewed < LEASE_SECONDS * 2 / 3

    def release(self) -> None:
        self._released.set()
        self._heartbeat.join()
        with suppress(*S3Backend.failures):  # then it expires
            self._replace(b"")

    def _beat(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6):
            with suppress(*S3Backend.failures):
                self._replace(uuid.uuid4().bytes)

    def _replace(self, body: bytes) -> bool:
        sent = time.monotonic()
        if etag := self._backend.write_if(self._key, body, self._etag):
            self._etag, self._renewed = etag, sent
        return etag is not None
