from flarepipe.forecast.archive import issued_files, stray_files

STAMP, MODEL = "20240101T000000Z", "20150101-2a67d8bf"


def test_a_copy_is_never_counted_as_a_forecast(store):
    real = [f"{STAMP}_{MODEL}.parquet", f"{STAMP}_live.parquet"]
    endings = ".bak", " copy", " (1)", "-old", "_2", "2"
    strays = [name.replace(".", f"{ending}.") for name in real for ending in endings]
    strays.append("20241399T000000Z_live.parquet")
    for name in real + strays:
        store.forecasts.write_bytes(name, b"")
    assert list(issued_files(store)) == real
    assert stray_files(store) == sorted(strays)
