"""Load a model and its processor through `transformers`, without running any code of theirs."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from dvcapp.core.errors import ModelError, UserError, error_summary
from dvcapp.core.progress import CancelledError, ProgressReporter
from dvcapp.core.text import format_gigabytes
from dvcapp.engine.device_errors import is_device_failure
from dvcapp.engine.hf.decoder import decoder_layers, use_sdpa_with_weights
from dvcapp.engine.nn.quantized import weight_dtype
from dvcapp.engine.pretrained import LocalModel, is_local_folder
from dvcapp.system import memory
from dvcapp.system.hub_models import WEIGHTS_PATTERN

_OTHER_MODEL_REMEDY = "Choose a vision-language model that can chat; docs/hf.md lists some."
_LOCAL_FILES = {"local_files_only": True, "trust_remote_code": False}


class HfModel:
    """A frozen vision-language model on its device, with its processor."""

    def __init__(
        self, source: LocalModel, device: torch.device, reporter: ProgressReporter
    ) -> None:
        reporter.progress("Loading the model")
        os.environ["USE_HUB_KERNELS"] = "NO"  # such kernels are code that comes from the Hub
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.source = source
        self.name = f"hf:{source.public_name}"
        self.device = device
        config = self._load_config()
        self.processor = self._load_processor()
        self.tokenizer = self.processor.tokenizer
        self.network = self._load_network(config)
        self.layers = decoder_layers(self.network)
        self.text_config = self.network.config.get_text_config(decoder=True)

    @property
    def provenance(self) -> dict[str, object]:
        """What a run records about the weights and the arithmetic."""
        return {
            "pretrained_sha256": {self.source.public_name: self.source.sha256},
            "model_type": self.network.config.model_type,
            "precision": str(self.network.dtype).removeprefix("torch."),
            "transformers": transformers.__version__,
        }

    @contextmanager
    def blame_errors(self) -> Iterator[None]:
        """Turn a failure of the model's own code into a `ModelError`.

        `transformers` has over a hundred such models, and few of them have been tried. A device's
        errors are left for the caller, which may go on with a smaller batch or with the CPU.
        """
        try:
            yield
        except (UserError, CancelledError):
            raise
        except Exception as error:  # processors and chat templates raise many kinds of error
            if is_device_failure(error):
                raise
            logging.getLogger(__name__).exception("%s could not be run", self.name)
            first_sentence = error_summary(error).partition(". ")[0]
            cause = f"transformers could not run it on frames ({first_sentence})"
            raise ModelError(self.name, cause, _OTHER_MODEL_REMEDY) from error

    def damaged_error(self, detail: str) -> ModelError:
        """Return the error for files that cannot be loaded, with the way to replace them."""
        repository = self.source.repository
        if self.source.folder.parent.name == "snapshots" and not is_local_folder(repository):
            remedy = f"Run `hf cache rm model/{repository}`, and it is downloaded again."
        else:
            remedy = "Copy the model's files into that folder again."
        return ModelError(self.source.folder, f"the model cannot be loaded ({detail})", remedy)

    def _load_config(self) -> Any:
        try:
            fields = json.loads((self.source.folder / "config.json").read_bytes())
            model_type = fields.get("model_type")
            is_known = model_type in transformers.CONFIG_MAPPING
            if is_known:
                config = AutoConfig.from_pretrained(self.source.folder, **_LOCAL_FILES)
        except Exception as error:  # the loaders raise many kinds of error for a damaged file
            raise self.damaged_error(error_summary(error)) from error

        if is_known and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            if config.is_encoder_decoder:
                raise ModelError(self.name, "it is an encoder-decoder model", _OTHER_MODEL_REMEDY)
            return config
        if "auto_map" in fields:
            cause = "it needs Python code from its own repository, which dvcapp never runs"
            remedy = 'Choose its conversion for transformers, whose name often ends in "-hf".'
            raise ModelError(self.name, cause, remedy)
        if is_known:
            cause = f'a model of the type "{model_type}" does not write about pictures'
            raise ModelError(self.name, cause, _OTHER_MODEL_REMEDY)
        cause = f'transformers {transformers.__version__} has no model of the type "{model_type}"'
        raise ModelError(self.name, cause, "Update transformers, or choose another model.")

    def _load_processor(self) -> Any:
        try:
            processor = AutoProcessor.from_pretrained(self.source.folder, **_LOCAL_FILES)
        except ImportError as error:
            cause = f"its processor needs another package ({error_summary(error)})"
            raise ModelError(self.name, cause, "Install that package, and try again.") from error
        except Exception as error:
            raise self.damaged_error(error_summary(error)) from error
        if not hasattr(processor, "tokenizer"):
            raise self.damaged_error("the files of its processor are missing")
        processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
        if not processor.chat_template:
            raise ModelError(self.name, "it has no chat template", _OTHER_MODEL_REMEDY)
        if processor.tokenizer.pad_token is None:
            processor.tokenizer.pad_token = processor.tokenizer.eos_token
        return processor

    def _load_network(self, config: Any) -> Any:
        stored = config.dtype or config.get_text_config(decoder=True).dtype
        dtype = choose_dtype(stored, self.device)
        self._check_memory(stored, dtype)
        try:
            network, loading_info = AutoModelForImageTextToText.from_pretrained(
                self.source.folder,
                dtype=dtype,
                use_safetensors=True,
                # Otherwise config.json could name a kernel, which is code from the Hub.
                attn_implementation="eager",
                output_loading_info=True,
                **_LOCAL_FILES,
            )
        except ImportError as error:  # as for quantised weights
            cause = f"its weights need another package ({error_summary(error)})"
            raise ModelError(self.name, cause, "Install that package, and try again.") from error
        except Exception as error:
            raise self.damaged_error(error_summary(error)) from error
        missing_keys = loading_info["missing_keys"]
        if missing_keys:  # transformers has filled them with random numbers
            raise self.damaged_error(f"{len(missing_keys)} of its tensors are missing")
        use_sdpa_with_weights(network)
        return network.eval().requires_grad_(False).to(self.device)

    def _check_memory(self, stored: torch.dtype | None, dtype: torch.dtype) -> None:
        """Refuse weights that exceed the main memory, since the system would kill the process."""
        if self.device.type != "cpu" and dtype == stored:
            return  # they are mapped from their files, and copied to the device one by one
        weight_files = self.source.folder.glob(WEIGHTS_PATTERN)
        stored_bytes = sum(path.stat().st_size for path in weight_files)
        needed_bytes = stored_bytes * dtype.itemsize // (stored or dtype).itemsize
        total_bytes, _ = memory.total_and_available_bytes()
        if total_bytes and needed_bytes > total_bytes:
            cause = (
                f"its weights take {format_gigabytes(needed_bytes)} of memory, and this machine "
                f"has {format_gigabytes(total_bytes)}"
            )
            raise ModelError(self.name, cause, "Choose a smaller model.")


def choose_dtype(stored: torch.dtype | None, device: torch.device) -> torch.dtype:
    """Return the type to compute in: bfloat16 where the hardware has it, or else float32.

    On the CPU, weights that are stored in float32 keep it, as they do in `transformers`. Float16 is
    never used, because the activations of a model that was trained in bfloat16 can overflow it.
    """
    is_stored_in_16_bits = stored in (torch.bfloat16, torch.float16)
    if device.type == "cpu":
        capabilities = (
            torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
        )
        has_bfloat16 = any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    elif device.type == "mps":
        has_bfloat16 = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        return weight_dtype(device)
    return torch.bfloat16 if is_stored_in_16_bits and has_bfloat16 else torch.float32
