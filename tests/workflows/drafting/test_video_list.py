"""Lists of videos, as people and their programs save them."""

from pathlib import Path

import pytest

from dvcapp.workflows.drafting.video_list import read_video_list


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "day 1").mkdir()
    files = [tmp_path / "day 1/café.mp4", tmp_path / "#2.mp4"]
    for file in files:
        file.touch()
    return files


@pytest.mark.parametrize(
    "content",
    [
        "day 1/café.mp4\n#2.mp4".encode(),
        "day 1/café.mp4\r\n#2.mp4\r\n".encode("utf-8-sig"),
        "day 1\\café.mp4\r\n.\\#2.mp4\r\n".encode("utf-16"),
        '# To do\n\n  "day 1/café.mp4" \r\'#2.mp4\'\t\n""\n'.encode(),
    ],
)
def test_a_list_reads_alike_however_it_was_saved(content, videos, tmp_path):
    (tmp_path / "list.txt").write_bytes(content)
    assert read_video_list(tmp_path / "list.txt") == videos


def test_paths_start_from_the_current_folder_if_the_videos_are_only_there(
    videos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day 1/list.txt").write_text(f"gone.mp4\n#2.mp4\n{videos[0]}", encoding="utf-8")
    expected = [Path("gone.mp4"), Path("#2.mp4"), videos[0]]
    assert read_video_list(tmp_path / "day 1/list.txt") == expected


def test_analyze_reports_each_bad_list_and_line_and_drafts_the_rest(
    installed_plugins, dvcapp, clip, tmp_path
):
    (tmp_path / "list.txt").write_text(f"clip.mp4\ngone.mp4\n{'long' * 100}\nclip.mp4\n")
    (tmp_path / "empty.txt").write_text("# Nothing yet\n")
    (tmp_path / "s.json").write_text('{"clip": {"timestamps": [[0, 4]]}}')
    options = "-p", "p.dvcproj", "--model", "plain", "--segments", "s.json"
    status, _, err = dvcapp("analyze", "list.txt", "empty.txt", "lost.txt", *options)
    assert (status, "1 drafted, 0 already done, 4 failed" in err) == (1, True)
    assert "empty.txt: it names no videos" in err
    assert "lost.txt: it cannot be read" in err
    assert "gone.mp4: there is no such file" in err
