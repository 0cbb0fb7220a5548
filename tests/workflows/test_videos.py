"""Finding video files and adding them to a project."""

import shutil
from unittest.mock import patch

from helpers import write_video

from dvcapp.core.dataset import name_from_path
from dvcapp.core.jobs import ProbedVideo
from dvcapp.media.probe import probe
from dvcapp.system.paths import data_folder, sample_video
from dvcapp.workflows.namesakes import NameResolver
from dvcapp.workflows.videos import default_project_path, find_video_files, register_video


def test_two_videos_with_one_name_stay_apart(project, tmp_path, clip):
    other = write_video(tmp_path / "other" / "clip.mp4", [0], 10)
    warnings = []
    names = [
        register_video(project, probe(p), "clip", warnings.append).name for p in (clip, other) * 2
    ]
    assert names == ["clip", "clip-2"] * 2
    assert len(warnings) == 1


def test_namesakes_are_added_and_found_again_without_going_through_all(project, tmp_path):
    def register(folder, fingerprint):
        media = ProbedVideo(tmp_path / str(folder) / "clip.mp4", str(fingerprint), 1_000_000)
        return register_video(project, media, "clip", lambda _: None, names).name

    expected = ["clip", *(f"clip-{number}" for number in range(2, 61))]
    with patch.object(project.videos, "find_by_name", wraps=project.videos.find_by_name) as find:
        for _ in range(2):
            names = NameResolver()
            assert [register(number, number) for number in range(60)] == expected
    assert find.call_count <= 2 * 60 * 3
    assert register(6, "new content") == "clip-7"
    assert register("moved", 9) == "clip-10"


def test_a_moved_or_replaced_file_keeps_its_video(project, tmp_path, clip):
    warnings = []
    first = register_video(project, probe(clip), "clip", warnings.append)
    (tmp_path / "moved").mkdir()
    moved = clip.rename(tmp_path / "moved" / "clip.mp4")
    assert register_video(project, probe(moved), "clip", warnings.append).id == first.id
    assert not warnings
    write_video(moved, [0], 25)
    register_video(project, probe(moved), "clip", warnings.append)
    [video] = project.videos.all()
    assert (video.id, video.path, video.duration_us) == (first.id, moved, 1_000_000)
    assert "has changed" in warnings[0]


def test_a_renamed_file_keeps_its_id_and_a_copy_gets_its_own(project, clip):
    first = register_video(project, probe(clip), "clip", print)
    copy = shutil.copy(clip, clip.with_name("copy.mp4"))
    assert register_video(project, probe(copy), "copy", print).id != first.id
    renamed, warnings = clip.rename(clip.with_name("new.mp4")), []
    for _ in range(2):
        video = register_video(project, probe(renamed), "new", warnings.append)
        assert (video.id, video.name, video.path) == (first.id, "clip", renamed)
    assert len(warnings) == 1


def test_folders_give_their_videos_without_hidden_ones(tmp_path, clip):
    (tmp_path / "more").mkdir()
    for name in ("more/B.MOV", "._clip.mp4", "notes.txt"):
        shutil.copy(clip, tmp_path / name)
    assert find_video_files(tmp_path) == [clip, tmp_path / "more" / "B.MOV"]


def test_an_id_is_the_same_however_its_accents_are_stored(tmp_path):
    assert name_from_path(tmp_path / "cafe\u0301.v2.mp4") == "caf\u00e9.v2"


def test_a_project_lies_beside_its_video_except_for_the_sample(tmp_path, clip):
    assert default_project_path(clip) == tmp_path / "clip.dvcproj"
    assert default_project_path(tmp_path) == tmp_path / f"{tmp_path.name}.dvcproj"
    assert default_project_path(sample_video()).is_relative_to(data_folder())
