import pytest
from formats.samples import as_bytes

from dvcapp.formats.context import ReadOptions
from dvcapp.formats.registry import read_file


@pytest.fixture
def parse(tmp_path):
    """Read some content as the file "file.txt"."""

    def run(content, **options):
        path = tmp_path / "file.txt"
        path.write_bytes(as_bytes(content))
        return read_file(path, ReadOptions(**options))

    return run


@pytest.fixture
def events(parse):
    """Return the video, start, end and text of each event in some content, which skips nothing."""

    def run(content, **options):
        result = parse(content, **options)
        assert result.skipped == ()
        return [
            (video.name, *caption.span.seconds, caption.text)
            for video in result.videos
            for caption in video.captions
        ]

    return run
