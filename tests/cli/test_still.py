import json

import cv2
import pytest
from awkward_media import CLIPS, read_code


@pytest.mark.parametrize("name", [clip.name for clip in CLIPS if clip.video])
def test_a_still_is_the_frame_showing_then(dvcapp, awkward, tmp_path, name):
    truth = json.loads((awkward / "manifest.json").read_text())["files"][name]
    times = truth["frame_times"]
    output = tmp_path / "still.png"
    last = 60 if truth["expect"] == "partial" else len(times) - 1
    cases = [(times[last], last), (round(times[last // 2], 3), last // 2)]
    if last > 0:
        cases.append((times[last] - 0.002, last - 1))
    for at, index in cases:
        assert dvcapp("still", awkward / name, "--at", at, "-o", output)[:2] == (0, "")
        picture = cv2.imread(str(output))
        assert (read_code(picture), list(picture.shape[1::-1])) == (index, truth["display_size"])


def test_colours_are_in_their_usual_order(dvcapp, clip, tmp_path):
    dvcapp("still", clip, "--at", "0:01,5", "-o", tmp_path / "red.JPG")
    assert cv2.imread(str(tmp_path / "red.JPG"))[0, 0].tolist() == pytest.approx(
        [30, 30, 200], abs=6
    )


@pytest.mark.parametrize(
    ("name", "at", "output", "status", "cause"),
    [
        ("no_audio.mp4", "6.1", "a.png", 1, "from 0 to 0:06.000"),
        ("no_audio.mp4", "-1", "a.png", 1, "no frame at -1"),
        ("no_audio.mp4", "nan", "a.png", 2, "not a time"),
        ("no_audio.mp4", "1", "a.mp4", 2, "must end in .png"),
        ("audio_only.m4a", "1", "a.png", 1, "no video stream"),
        ("empty.mp4", "1", "a.png", 1, "is empty"),
        ("text.mp4", "1", "a.png", 1, "not a video"),
        ("truncated_no_index.mp4", "1", "a.png", 1, "cut short"),
    ],
)
def test_what_cannot_be_done_is_explained(
    dvcapp, awkward, tmp_path, name, at, output, status, cause
):
    actual_status, _, err = dvcapp("still", awkward / name, "--at", at, "-o", tmp_path / output)
    assert actual_status == status
    assert cause in err
    assert not list(tmp_path.iterdir())
