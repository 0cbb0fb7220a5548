"""Load a captioner through its backend, and build the built-in models from checkpoint files."""

import logging
from pathlib import Path
from pkgutil import resolve_name

from dvcapp import plugins
from dvcapp.captioners.base import Captioner
from dvcapp.captioners.registry import PLUGIN_REMEDY, get_backend
from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.models.config import PaperModelConfig
from dvcapp.core.models.model_info import ModelRef
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import CancelledError
from dvcapp.engine.captioners.base import EngineLoadContext
from dvcapp.engine.checkpoint import AdapterConfig, load_checkpoint, load_weights_strict
from dvcapp.engine.extractors.model_features import ModelFeatures
from dvcapp.engine.extractors.provider import FeatureProvider
from dvcapp.engine.papers.captioner import PaperCaptioner
from dvcapp.engine.papers.networks import caption_network_class
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.proposer import LearnedProposer
from dvcapp.engine.proposers.change_points import proposer_config
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.captioner import SmolVLMCaptioner
from dvcapp.formats.models.checkpoints import PROPOSER, REMEDY


def load_captioner(model: ModelRef, context: EngineLoadContext) -> Captioner:
    """Load a model with its backend. A plug-in's failure is a `ModelError`, which stops a batch."""
    backend = get_backend(model.backend)
    try:
        load = resolve_name(backend.load) if isinstance(backend.load, str) else backend.load
        captioner: Captioner = load(context)
    except (CancelledError, ModelError):
        raise
    except (Exception, SystemExit) as error:
        if model.backend in plugins.CAPTIONERS.built_in:
            raise
        if isinstance(error, UserError):
            raise ModelError(error.subject, error.cause, error.remedy) from error
        logging.getLogger(__name__).exception("%s could not be loaded", model)
        cause = f"its captioner could not be loaded ({error_summary(error)})"
        raise ModelError(str(model), cause, PLUGIN_REMEDY) from error

    is_needed_by_method = {
        "caption": True,
        "suggest": backend.supports_suggestions,
        "answer": backend.supports_proposals,
        "trace": backend.supports_tracing,
    }
    for method, is_needed in is_needed_by_method.items():
        if is_needed and not hasattr(captioner, method):
            raise ModelError(str(model), f"its captioner has no `{method}` method", PLUGIN_REMEDY)
    return captioner


def load_smolvlm_captioner(context: EngineLoadContext) -> SmolVLMCaptioner:
    """Load a checkpoint of the default model, which also has its own settings for the proposer."""
    path = Path(context.location)
    checkpoint = load_checkpoint(path)
    settings = checkpoint.settings
    assert isinstance(settings, AdapterConfig)
    backbone = Backbone(settings.base, settings.side, context.feature_provider, context.reporter)
    adapter = backbone.new_adapter(settings)
    load_weights_strict(adapter, checkpoint.tensors, path)
    captioner = SmolVLMCaptioner(backbone, settings, adapter)
    context.provenance = captioner.provenance
    context.default_prompt = settings.prompt
    if settings.people_prompt:
        context.default_prompt += f" [Where it sees a person: {settings.people_prompt}]"
    context.proposer_config = proposer_config(
        settings.proposer_version, settings.grain, settings.longer_events
    )
    return captioner


def load_paper_captioner(context: EngineLoadContext) -> PaperCaptioner:
    """Load a checkpoint of one of the papers' captioners, or of a plug-in's network."""
    path = Path(context.location)
    checkpoint = load_checkpoint(path)
    config = checkpoint.settings
    assert isinstance(config, PaperModelConfig)
    if config.architecture == PROPOSER:
        raise ModelError(path, "it proposes events, and writes no captions", REMEDY)
    network = caption_network_class(config)(config, len(checkpoint.vocabulary))
    load_weights_strict(network, checkpoint.tensors, path)
    vocabulary = Vocabulary(checkpoint.vocabulary, network.special_tokens)
    provider = context.feature_provider
    features = ModelFeatures(config, checkpoint.training, provider)
    captioner = PaperCaptioner(network.to(provider.device), vocabulary, features)
    context.provenance = captioner.provenance
    # These checkpoints name no version of the proposer, and must go on drafting the same events.
    context.proposer_config = proposer_config(version=1, granularity=0, longer_events=True)
    return captioner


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
