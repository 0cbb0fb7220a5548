"""Build a captioner or a proposer from a checkpoint file."""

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


def load_captioner(
    path: Path, feature_provider: FeatureProvider, reporter: ProgressReporter
) -> Captioner:
    """Load the kind of captioner that the checkpoint's header names as its architecture."""
    loader = LOADERS[read_header(path)["architecture"]]
    return loader(path, feature_provider, reporter)


def _load_smolvlm_captioner(
    path: Path, feature_provider: FeatureProvider, reporter: ProgressReporter
) -> SmolVLMCaptioner:
    checkpoint = load_checkpoint(path)
    settings = checkpoint.settings
    assert isinstance(settings, AdapterConfig)
    backbone = Backbone(settings.base, settings.side, feature_provider, reporter)
    adapter = backbone.new_adapter(settings)
    load_weights_strict(adapter, checkpoint.tensors, path)
    return SmolVLMCaptioner(backbone, settings, adapter)


def _load_paper_captioner(
    path: Path, feature_provider: FeatureProvider, reporter: ProgressReporter
) -> PaperCaptioner:
    checkpoint = load_checkpoint(path)
    config = checkpoint.settings
    assert isinstance(config, PaperModelConfig)
    if config.architecture not in CAPTION_NETWORKS:
        raise ModelError(path, "it proposes events, and writes no captions", REMEDY)
    network_class = CAPTION_NETWORKS[config.architecture]
    network = network_class(config, len(checkpoint.vocabulary))
    load_weights_strict(network, checkpoint.tensors, path)
    vocabulary = Vocabulary(checkpoint.vocabulary, network.special_tokens)
    features = ModelFeatures(config, checkpoint.training, feature_provider)
    return PaperCaptioner(network.to(feature_provider.device), vocabulary, features)


# The loader for each architecture name that a checkpoint's header can hold.
LOADERS: dict[str, Callable[[Path, FeatureProvider, ProgressReporter], Captioner]] = {
    ADAPTED: _load_smolvlm_captioner,
    **dict.fromkeys(PRESETS, _load_paper_captioner),
}


def load_proposer(path: Path, feature_provider: FeatureProvider) -> LearnedProposer:
    """Load a trained proposal generator. Raises `ModelError` for a captioner's checkpoint."""
    checkpoint = load_checkpoint(path)
    config = checkpoint.settings
    if not isinstance(config, PaperModelConfig) or config.architecture != PROPOSER:
        raise ModelError(path, "it writes captions, and proposes no events", REMEDY)
    network = ProposalGenerator(config)
    load_weights_strict(network, checkpoint.tensors, path)
    features = ModelFeatures(config, checkpoint.training, feature_provider)
    return LearnedProposer(network.to(feature_provider.device), features)
