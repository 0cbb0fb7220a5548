"""From a checkpoint to a captioner or a proposer."""

from collections.abc import Callable
from pathlib import Path

from dvcapp.core.errors import ModelError
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.presets import PRESETS
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import ProgressReporter
from dvcapp.engine.captioners.base import Captioner
from dvcapp.engine.checkpoint import AdapterConfig, load_checkpoint, load_weights_strict
from dvcapp.engine.extractors.model_features import ModelFeatures
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.papers.captioner import PaperCaptioner
from dvcapp.engine.papers.networks import CAPTION_NETWORKS
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.proposer import LearnedProposer
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.formats.models.checkpoints import ADAPTED, PROPOSER, REMEDY, read_header


def load_captioner(path: Path, bank: FeatureProvider, reporter: ProgressReporter) -> Captioner:
    return LOADERS[read_header(path)["architecture"]](path, bank, reporter)


def _adapted(path: Path, bank: FeatureProvider, reporter: ProgressReporter) -> SmolVLMCaptioner:
    checkpoint = load_checkpoint(path)
    settings = checkpoint.settings
    assert isinstance(settings, AdapterConfig)
    backbone = Backbone(settings.base, settings.side, bank, reporter)
    load_weights_strict(adapter := backbone.new_adapter(settings), checkpoint.tensors, path)
    return SmolVLMCaptioner(backbone, settings, adapter)


def _paper(path: Path, bank: FeatureProvider, _: ProgressReporter) -> PaperCaptioner:
    checkpoint = load_checkpoint(path)
    settings = checkpoint.settings
    assert isinstance(settings, PaperModelConfig)
    if settings.architecture not in CAPTION_NETWORKS:
        raise ModelError(path, "it proposes events, and writes no captions", REMEDY)
    network = CAPTION_NETWORKS[settings.architecture](settings, len(checkpoint.vocabulary))
    load_weights_strict(network, checkpoint.tensors, path)
    vocabulary = Vocabulary(checkpoint.vocabulary, network.special_tokens)
    supply = ModelFeatures(settings, checkpoint.training, bank)
    return PaperCaptioner(network.to(bank.device), vocabulary, supply)


LOADERS: dict[str, Callable[[Path, FeatureProvider, ProgressReporter], Captioner]] = {
    ADAPTED: _adapted,
    **dict.fromkeys(PRESETS, _paper),
}


def load_proposer(path: Path, bank: FeatureProvider) -> LearnedProposer:
    checkpoint = load_checkpoint(path)
    design = checkpoint.settings
    if not isinstance(design, PaperModelConfig) or design.architecture != PROPOSER:
        raise ModelError(path, "it writes captions, and proposes no events", REMEDY)
    load_weights_strict(network := ProposalGenerator(design), checkpoint.tensors, path)
    return LearnedProposer(
        network.to(bank.device), ModelFeatures(design, checkpoint.training, bank)
    )
