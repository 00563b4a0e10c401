import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from flarepipe.errors import InputError, StoreError
from flarepipe.store import Store, s3
from tests.s3_servers import moto_server


@pytest.fixture(params=["s3_home", pytest.param("seaweed_home", marks=pytest.mark.slow)])
def home(request):
    return request.getfixturevalue(request.param)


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


def test_the_heartbeat_keeps_a_lock_beyond_its_lease(home, short_leases):
    with Store(home).lock("x"):
        entered = contend(home)
        assert not entered.wait(3)
    assert entered.wait(30)


def test_a_silent_holder_loses_the_lock_and_may_write_no_more(home, short_leases, monkeypatch):
    monkeypatch.setattr(s3._Lease, "_beat", lambda self: None)
    store = Store(home)
    with store.lock("x"):
        assert contend(home).wait(30)
        with pytest.raises(StoreError, match="lock could not be renewed"):
            store.site.write_json("latest.json", 1)
    assert store.site.files() == {}


def test_a_missing_bucket_is_not_an_empty_store(home):
    with pytest.raises(StoreError, match=r"Cannot open s3://no-such-bucket/x: .*does not exist"):
        Store("s3://no-such-bucket/x")


@pytest.mark.parametrize("address", ["s3://key:hunter2@bucket/x", "gs://bucket", "s3://"])
def test_other_addresses_are_refused_without_being_repeated(address):
    with pytest.raises(InputError, match="s3://bucket/prefix") as caught:
        Store(address)
    assert "hunter2" not in str(caught.value)


def test_a_lock_lets_no_update_get_lost(home):
    def count():
        store = Store(home)
        for _ in range(4):
            with store.lock("x"):
                store.site.write_json("n.json", (store.site.read_json("n.json") or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        for counted in [pool.submit(count) for _ in range(4)]:
            counted.result()
    assert Store(home).site.read_json("n.json") == 16


@pytest.mark.parametrize("header", ["HTTP_IF_MATCH", "HTTP_IF_NONE_MATCH"])
def test_a_server_that_ignores_a_condition_is_read_but_not_written(s3_home, monkeypatch, header):
    Store(s3_home).site.write_json("n.json", 1)
    methods = []

    def ignore(environ):
        environ.pop(header, None)
        methods.append(environ["REQUEST_METHOD"])

    with moto_server(ignore) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        store = Store(s3_home)
        assert store.site.read_json("n.json") == 1
        assert set(methods) <= {"GET", "HEAD"}
        with pytest.raises(StoreError, match="ignores conditional writes"), store.lock("x"):
            pass
        with pytest.raises(StoreError, match="ignores conditional writes"):
            store.site.write_json("n.json", 2)
        assert store.site.read_json("n.json") == 1


def test_a_range_of_names_is_listed_over_several_pages_and_no_further(s3_home, monkeypatch):
    folder = Store(s3_home).forecasts
    for number in range(12):
        folder.write_bytes(f"{number:02d}", b"")
    pages, call = [], folder.backend.fs.call_s3

    def in_small_pages(operation, **query):
        pages.append(query)
        return call(operation, **query, MaxKeys=3)

    monkeypatch.setattr(folder.backend.fs, "call_s3", in_small_pages)
    assert (folder.names("01", "06"), len(pages)) == (["02", "03", "04", "05"], 2)
    assert len(folder.names()) == 12
