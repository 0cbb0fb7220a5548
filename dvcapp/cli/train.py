"""`dvcapp train`."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from dvcapp.cli.options import Device, Pretrained
from dvcapp.cli.terminal import JobDisplay, say
from dvcapp.core.messages import Failed, Machine, TrainJob
from dvcapp.runner import Runner


def train(
    clips: Annotated[Path, Option(help="A folder with captions.json and videos/NAME.mp4.")],
    output: Annotated[Path, Option("--output", "-o", help="The checkpoint, NAME.safetensors.")],
    seed: Annotated[int, Option(help="For the first weights and the order of clips.")] = 0,
    device: Device = None,
    pretrained: Pretrained = None,
) -> None:
    """Train the default model's PAM layers on captioned clips."""
    if output.suffix != ".safetensors":
        raise BadParameter("the name must end in .safetensors", param_hint="--output")
    with Runner() as runner, JobDisplay() as display:
        for reply in runner.replies(TrainJob(clips, output, Machine(device, pretrained), seed)):
            if isinstance(reply, Failed):
                raise reply.error
            display.show(reply)
    say(f"Wrote {output}.")
