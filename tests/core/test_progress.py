from dvcapp.core.progress import NestedReporter
from dvcapp.system import downloads, paths


class RecordingReporter:
    def __init__(self):
        self.reports = []

    def progress(self, stage, done=0, total=0):
        self.reports.append((stage, done, total))


def test_inner_stages_are_hidden_whatever_their_text():
    outer = RecordingReporter()
    nested = NestedReporter(outer)
    nested.progress("Loading")
    nested.start_item("Extracting", 2, 5)
    nested.progress("Decoding", 1, 9)
    nested.progress("Downloading ducks.mp4", 1, 9)
    assert outer.reports == [("Loading", 0, 0), *[("Extracting", 2, 5)] * 3]


def test_a_download_inside_a_loop_stays_visible(monkeypatch):
    def fake_download(repository, name, tqdm_class, **options):
        tqdm_class().update(3_000_000)
        return f"folder/{name}"

    monkeypatch.setattr(downloads, "hf_hub_download", fake_download)
    spec = paths.PretrainedSpec("owner/model", ("weights",), 8_000_000, "", needed_for=())
    outer = RecordingReporter()
    downloads.download(spec, NestedReporter(outer).start_item("Extracting", 2, 5))
    stage = "Downloading model (8 MB, once)"
    assert outer.reports == [("Extracting", 2, 5), (stage, 0, 8), (stage, 3, 8)]
