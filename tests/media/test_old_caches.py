"""Version 1 of the caches is used for ordinary videos, but not for those that it had misread."""

import numpy as np
import pytest
from numbered_videos import H264, join_bytewise, run_ffmpeg, write_numbered

from dvcapp.core.features import Features
from dvcapp.core.speech import Transcript
from dvcapp.engine.cache import FeatureCacheEntry
from dvcapp.media import cache, transcripts
from dvcapp.media.filmstrip import read_filmstrip_chunks
from dvcapp.media.probe import fingerprint, probe
from dvcapp.media.waveform import read_waveform_chunks

STEREO = "-f lavfi -i aevalsrc=sin(3000*t)|sin(3000*t):d=1"
OPPOSITE = "-f lavfi -i aevalsrc=sin(3000*t)|-sin(3000*t):d=1"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DVCAPP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def turn_into_version_1(folder):
    for file in list(folder.rglob("*-v2.*")):
        file.rename(
            file.with_name(file.name.replace("-v2.npz", "-v1.npz").replace("-v2.h5", ".h5"))
        )


def reused_entries(path, folder):
    """Put marked entries of version 1 in the cache, and return which of them are then used."""
    media = probe(path)
    features = Features(np.ones((1, 4), np.float32), np.array([[0, 1]]))
    for extractor in ("dinov2", "whisper"):
        FeatureCacheEntry(media, extractor, {}).store(features)
    transcripts.store(media.fingerprint, 0, "tiny", Transcript((), 7))
    cache.store(media.fingerprint, "film-0", {"cuts_us": np.array([7])})
    cache.store(media.fingerprint, "sound-0-0", {"peaks": np.array([7]), "spectrogram": np.ones(1)})
    turn_into_version_1(folder)

    is_reused = {
        "filmstrip": list(read_filmstrip_chunks(media))[-1].cuts_us == [7],
        "dinov2": FeatureCacheEntry(media, "dinov2", {}).load() is not None,
        "waveform": next(read_waveform_chunks(media)).peaks[0] == 7,
        "whisper": FeatureCacheEntry(media, "whisper", {}).load() is not None,
        "transcript": transcripts.load(media, "tiny").transcribed_us == 7,
        "search": transcripts.load_first_track(media.fingerprint, "tiny").transcribed_us == 7,
    }
    return {name for name, reused in is_reused.items() if reused}


PICTURE = {"filmstrip", "dinov2"}
SOUND = {"waveform", "whisper", "transcript", "search"}


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("ordinary.mp4", f"{STEREO} {H264}", PICTURE | SOUND),
        ("no_b_frames.ts", f"{STEREO} -c:v mpeg2video", PICTURE | SOUND),
        ("tagged_hd.mp4", f"{STEREO} {H264} -s 1280x96 -colorspace bt709", PICTURE | SOUND),
        ("untagged_hd.mp4", f"{STEREO} {H264} -s 1280x96", SOUND),
        ("interlaced.mp4", f"{STEREO} {H264} -flags +ildct", SOUND),
        ("hdr.mp4", f"{STEREO} {H264} -color_trc arib-std-b67", SOUND),
        ("opposite.mp4", f"{OPPOSITE} {H264}", PICTURE),
        ("packed.avi", f"{STEREO} -c:v libxvid -bf 2 -c:a pcm_s16le", set()),
    ],
    ids=lambda value: value if str(value).count(" ") == 0 else "",
)
def test_only_what_was_read_rightly_is_reused(tmp_path, own_cache, name, options, expected):
    assert reused_entries(write_numbered(tmp_path / name, 25, options), own_cache) == expected


def test_nothing_of_joined_recordings_is_reused(tmp_path, own_cache):
    part = write_numbered(tmp_path / "part.ts", 25, f"{STEREO} {H264}")
    assert reused_entries(join_bytewise(tmp_path / "v.ts", [part, part]), own_cache) == set()


def test_pictures_of_a_video_that_changes_shape_are_not_reused(tmp_path, own_cache):
    write_numbered(tmp_path / "wide.ts", 25, f"{STEREO} {H264}")
    write_numbered(tmp_path / "tall.ts", 25, f"{STEREO} {H264} -vf transpose")
    (tmp_path / "parts.txt").write_text("file wide.ts\nfile tall.ts\n")
    run_ffmpeg("-f concat -i", tmp_path / "parts.txt", "-c copy", tmp_path / "v.ts")
    assert reused_entries(tmp_path / "v.ts", own_cache) == SOUND


@pytest.mark.parametrize(("suffix", "is_reused"), [("mp4", True), ("avi", False), ("ts", False)])
def test_an_old_frame_index_is_reused_only_if_the_file_vouches_for_it(
    tmp_path, own_cache, monkeypatch, suffix, is_reused
):
    path = write_numbered(tmp_path / f"v.{suffix}", 25, H264)
    fresh = probe(path)
    monkeypatch.setattr("dvcapp.media.frame_index._MIN_FRAMES_TO_CACHE", 1)
    marked = {"pts": fresh.pts + 7, "keyframes": fresh.keyframes, "last_ticks": np.array(0)}
    cache.store(fingerprint(path), f"index-{path.stat().st_mtime_ns}", marked)
    turn_into_version_1(own_cache)
    assert np.array_equal(probe(path).pts, marked["pts"] if is_reused else fresh.pts)
