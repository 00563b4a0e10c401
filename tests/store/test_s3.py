import threading

import pytest

from flarepipe.errors import InputError, StoreError
from flarepipe.store import Store, s3


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr(s3, "LEASE_SECONDS", 1.5)


def contend(home):
    """An event that is set once another client has had the lock."""
    entered = threading.Event()

    def wait():
        with Store(home).lock("x"):
            pass
        entered.set()

    threading.Thread(target=wait, daemon=True).start()
    return entered


def test_the_heartbeat_keeps_a_lock_beyond_its_lease(s3_home, short_leases):
    with Store(s3_home).lock("x"):
        entered = contend(s3_home)
        assert not entered.wait(3)
    assert entered.wait(30)


def test_a_silent_holder_loses_the_lock_and_may_write_no_more(s3_home, short_leases, monkeypatch):
    monkeypatch.setattr(s3._Lease, "_beat", lambda self: None)
    store = Store(s3_home)
    with store.lock("x"):
        assert contend(s3_home).wait(30)
        with pytest.raises(StoreError, match="lock could not be renewed"):
            store.site.write_json("latest.json", 1)
    assert store.site.files() == {}


def test_a_missing_bucket_is_not_an_empty_store(s3_home):
    with pytest.raises(StoreError, match=r"Cannot open s3://no-such-bucket/x: .*does not exist"):
        Store("s3://no-such-bucket/x")


@pytest.mark.parametrize("address", ["s3://key:hunter2@bucket/x", "gs://bucket", "s3://"])
def test_other_addresses_are_refused_without_being_repeated(address):
    with pytest.raises(InputError, match="s3://bucket/prefix") as caught:
        Store(address)
    assert "hunter2" not in str(caught.value)
