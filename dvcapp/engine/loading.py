"""From a checkpoint to a captioner or a proposer."""

from collections.abc import Callable
from pathlib import Path

from dvcapp.core.errors import ModelError
from dvcapp.core.models.config import Design
from dvcapp.core.models.presets import PRESETS
from dvcapp.core.models.vocabulary import Vocabulary
from dvcapp.core.progress import Reporter
from dvcapp.engine.captioners.base import Captioner
from dvcapp.engine.checkpoint import Settings, fill, load_checkpoint
from dvcapp.engine.extractors.model_features import Supply
from dvcapp.engine.extractors.provider import Bank
from dvcapp.engine.papers.captioner import PaperCaptioner
from dvcapp.engine.papers.networks import CAPTIONERS
from dvcapp.engine.papers.proposal_generator import ProposalGenerator
from dvcapp.engine.papers.proposer import LearnedProposer
from dvcapp.engine.smolvlm.backbone import Backbone
from dvcapp.engine.smolvlm.captioner import AdaptedCaptioner
from dvcapp.formats.models.checkpoints import ADAPTED, PROPOSER, REMEDY, read_header


def load_captioner(path: Path, bank: Bank, reporter: Reporter) -> Captioner:
    return LOADERS[read_header(path)["architecture"]](path, bank, reporter)


def _adapted(path: Path, bank: Bank, reporter: Reporter) -> AdaptedCaptioner:
    checkpoint = load_checkpoint(path)
    settings = checkpoint.settings
    assert isinstance(settings, Settings)
    backbone = Backbone(settings.base, settings.side, bank, reporter)
    fill(adapter := backbone.new_adapter(settings), checkpoint.tensors, path)
    return AdaptedCaptioner(backbone, settings, adapter)


def _paper(path: Path, bank: Bank, _: Reporter) -> PaperCaptioner:
    checkpoint = load_checkpoint(path)
    settings = checkpoint.settings
    assert isinstance(settings, Design)
    if settings.architecture not in CAPTIONERS:
        raise ModelError(path, "it proposes events, and writes no captions", REMEDY)
    network = CAPTIONERS[settings.architecture](settings, len(checkpoint.vocabulary))
    fill(network, checkpoint.tensors, path)
    vocabulary = Vocabulary(checkpoint.vocabulary, network.specials)
    supply = Supply(settings, checkpoint.training, bank)
    return PaperCaptioner(network.to(bank.device), vocabulary, supply)


LOADERS: dict[str, Callable[[Path, Bank, Reporter], Captioner]] = {
    ADAPTED: _adapted,
    **dict.fromkeys(PRESETS, _paper),
}


def load_proposer(path: Path, bank: Bank) -> LearnedProposer:
    checkpoint = load_checkpoint(path)
    design = checkpoint.settings
    if not isinstance(design, Design) or design.architecture != PROPOSER:
        raise ModelError(path, "it writes captions, and proposes no events", REMEDY)
    fill(network := ProposalGenerator(design), checkpoint.tensors, path)
    return LearnedProposer(network.to(bank.device), Supply(design, checkpoint.training, bank))
