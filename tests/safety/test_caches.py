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

FEATURES = Features(np.arange(12, dtype=np.float32).reshape(3, 4), np.zeros((3, 2), np.int64))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_damaged_entry_is_a_cache_miss_and_never_wrong(folder, clip):
    entry = FeatureCacheEntry(probe(clip), "test", {})
    rng = random.Random(0)
    entry.store(FEATURES)
    cache.store("video", "test", {"rows": FEATURES.rows})
    cached_sha256(clip)
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    for _ in range(200):
        for path, content in files.items():
            offset = rng.randrange(len(content))
            truncated = content[:offset]
            overwritten = truncated + b"\xff" + content[offset + 1 :]
            path.write_bytes(rng.choice([truncated, overwritten]))
        features = entry.load()
        assert features is None or (features.rows == FEATURES.rows).all()
        arrays = cache.load("video", "test")
        assert arrays is None or (arrays["rows"] == FEATURES.rows).all()
        assert cached_sha256(clip) == file_sha256(clip)
    entry.store(FEATURES)
    assert (entry.load().rows == FEATURES.rows).all()


def test_a_cache_that_cannot_be_written_costs_only_time(folder, clip):
    folder.write_text("A file in its place")
    assert FeatureCacheEntry(probe(clip), "test", {}).store(FEATURES) is FEATURES
    assert cached_sha256(clip) == file_sha256(clip)


def test_the_limit_evicts_the_oldest_videos_and_nothing_else(folder, dvcapp):
    for age, name in enumerate("abc"):
        cache.store(name, "test", {"rows": np.zeros(10**6, np.uint8)})
        os.utime(cache._entry_path(name, "test"), (1000 - age, 1000 - age))
    users_file = folder / "media" / "holiday" / "film.mp4"
    users_file.parent.mkdir()
    users_file.write_bytes(bytes(10**6))
    assert "holds 2.0 MB, and its limit is 2.5 MB" in dvcapp("cache", "--cap", "0.0025")[1]
    assert sorted(entry.folder.name for entry in cache_eviction.cache_entries()) == ["a", "b"]
    cache.store("d", "test", {"rows": np.zeros(10**6, np.uint8)})
    cache_eviction.evict_if_due()
    assert sorted(entry.folder.name for entry in cache_eviction.cache_entries()) == ["a", "d"]
    assert dvcapp("cache", "--cap", "nan")[0] == 2
    assert "0.0 MB" in dvcapp("cache", "--clear")[1]
    assert users_file.exists()
