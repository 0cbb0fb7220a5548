"""Compare SigLIP 2, in each of its implementations here, with that of `transformers`."""

import numpy as np
import pytest
import torch

from dvcapp.core.jobs import RuntimeConfig
from dvcapp.core.progress import NullReporter
from dvcapp.engine.grounding import siglip
from dvcapp.engine.pretrained import find_model
from dvcapp.grounding import REPOSITORY
from dvcapp.grounding.calibration import load_calibration, probability, unit_length
from dvcapp.grounding.query import embed_query
from dvcapp.grounding.tokenizer import SiglipTokenizer
from dvcapp.media.frames import FrameReader
from dvcapp.media.probe import probe
from dvcapp.system.paths import sample_video

pytestmark = pytest.mark.model
TEXTS = "A cartoon meadow with trees.", "A man is playing a video game."


@torch.no_grad()
def test_embeddings_equal_those_of_transformers_and_tell_true_from_false(monkeypatch):
    model = find_model(REPOSITORY, None, NullReporter())
    media = probe(sample_video())
    with FrameReader(media) as reader:
        frame = reader.read_rgb(media.frame_index_at(5_000_000), siglip.FRAME_SIZE)
    tokenizer = SiglipTokenizer(model.folder)
    # The ids that the model's tokenizer.json gives for "a dog jumps".
    assert tokenizer(" A dog\njumps.")[0, :5].tolist() == [235250, 5929, 36271, 1, 0]
    assert tokenizer("a dog jumps " * 30).shape == (2, 64)

    reference = model.load_with_transformers("SiglipModel", torch.device("cpu"))(
        input_ids=torch.from_numpy(np.concatenate([tokenizer(text) for text in TEXTS])),
        pixel_values=torch.tensor(frame).permute(2, 0, 1)[None] / 127.5 - 1,
    )
    expected_frames = unit_length(reference.image_embeds.numpy())
    expected_texts = unit_length(reference.text_embeds.numpy())
    np.testing.assert_allclose(embed_query(model.folder, TEXTS[0]), expected_texts[0], atol=1e-4)

    # The second round takes the path of a processor without bfloat16, which embeds texts in int8.
    for allows_bfloat16 in (siglip.has_fast_bfloat16(), False):
        monkeypatch.setattr(siglip, "has_fast_bfloat16", lambda answer=allows_bfloat16: answer)
        embedder = siglip.SiglipEmbedder(RuntimeConfig(device="cpu"), NullReporter())
        frames = np.stack(list(embedder.embed_frames([frame], NullReporter())))
        texts = np.stack(list(embedder.embed_texts(TEXTS, NullReporter())))
        assert (frames * expected_frames).sum() > 0.99  # measured: 0.999 or more, as for the texts
        assert (texts * expected_texts).sum(axis=1).min() > 0.99
        [true], [false] = (load_calibration().sentence_logits(text, frames) for text in texts)
        assert probability(false) < 0.25 < 0.75 < probability(true)
