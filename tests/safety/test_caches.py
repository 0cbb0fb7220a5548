import os
import random

import numpy as np
import pytest

from dvcapp.core.features import Features
from dvcapp.engine.cache import FeatureCacheEntry
from dvcapp.engine.pretrained import cached_sha256
from dvcapp.media import cache
from dvcapp.media.probe import probe
from dvcapp.system import cache_eviction
from dvcapp.system.files import file_sha256

ROWS = Features(np.arange(12, dtype=np.float32).reshape(3, 4), np.zeros((3, 2), np.int64))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_damaged_entry_is_missed_and_never_wrong(folder, clip):
    slot, dice = FeatureCacheEntry(probe(clip), "test", {}), random.Random(0)
    slot.store(ROWS)
    cache.store("video", "test", {"rows": ROWS.rows})
    cached_sha256(clip)
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for _ in range(200):
        for path, content in files.items():
            at = dice.randrange(len(content))
            path.write_bytes(content[:at] + dice.choice([b"", b"\xff" + content[at + 1 :]]))
        assert (found := slot.load()) is None or (found.rows == ROWS.rows).all()
        assert (found := cache.load("video", "test")) is None or (found["rows"] == ROWS.rows).all()
        assert cached_sha256(clip) == file_sha256(clip)
    slot.store(ROWS)
    assert (slot.load().rows == ROWS.rows).all()


def test_a_cache_that_cannot_be_written_costs_only_time(folder, clip):
    folder.write_text("A file in its place")
    assert FeatureCacheEntry(probe(clip), "test", {}).store(ROWS) is ROWS
    assert cached_sha256(clip) == file_sha256(clip)


def test_the_cap_drops_the_oldest_videos_and_nothing_else(folder, dvcapp):
    for age, name in enumerate("abc"):
        cache.store(name, "test", {"rows": np.zeros(10**6, np.uint8)})
        os.utime(cache._entry_path(name, "test"), (1000 - age, 1000 - age))
    (own := folder / "media" / "holiday" / "film.mp4").parent.mkdir()
    own.write_bytes(bytes(10**6))
    assert "holds 2.0 MB, and its limit is 2.5 MB" in dvcapp("cache", "--cap", "0.0025")[1]
    assert sorted(entry.folder.name for entry in cache_eviction.cache_entries()) == ["a", "b"]
    cache.store("d", "test", {"rows": np.zeros(10**6, np.uint8)})
    cache_eviction.evict_if_due()
    assert sorted(entry.folder.name for entry in cache_eviction.cache_entries()) == ["a", "d"]
    assert dvcapp("cache", "--cap", "nan")[0] == 2
    assert "0.0 MB" in dvcapp("cache", "--clear")[1]
    assert own.exists()
