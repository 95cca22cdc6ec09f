import polars as pl
import pytest

from gkx import fingerprints, threads


def test_results_come_in_order_and_few_items_are_drawn_ahead():
    items = iter(range(10_000))
    results = threads.in_order(lambda item: -item, items)
    assert [next(results) for _ in range(3)] == [0, -1, -2]
    assert next(items) <= pl.thread_pool_size() + 4


def test_a_failure_to_draw_an_item_waits_for_the_earlier_results():
    results = threads.in_order(str, (1 // n for n in (1, 0)))
    assert next(results) == "1"
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_a_files_hash_depends_on_every_byte_of_every_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "PIECE_BYTES", 4)
    monkeypatch.setattr(fingerprints, "READ_BYTES", 2)
    path, hashes = tmp_path / "file", set()
    for place in range(11):
        path.write_bytes(bytes(n == place for n in range(10)))
        hashes.add(fingerprints.of_file(path))
    assert len(hashes) == 11
