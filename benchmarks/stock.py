"""Caption clips with transformers' own pipeline for `fast`'s base model, for drafting.py.

It needs torchvision and num2words, which dvcapp does not. JOBS is a JSON list of clips: each a
video's path, which goes through the pipeline's defaults, or a list of 384-pixel pictures.

Usage: python benchmarks/stock.py JOBS
"""

import json
import sys
from pathlib import Path

from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import load_video

BASE = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
QUESTION = {"type": "text", "text": "Describe what happens in this video in one short sentence."}
NO_RESIZING = {
    "do_image_splitting": False,
    "size": {"longest_edge": 384},
    "max_image_size": {"longest_edge": 384},
    "image_seq_len": 36,
}


def fetch_videos(videos: str | list, sample_indices_fn: object) -> object:
    """Read and sample videos as the pipeline does, with PyAV in place of torchcodec."""
    if isinstance(videos, list):
        return list(zip(*(fetch_videos(each, sample_indices_fn) for each in videos), strict=True))
    return load_video(videos, backend="pyav", sample_indices_fn=sample_indices_fn)


def main(jobs: list[str | list[str]]) -> None:
    jobs_are_videos = isinstance(jobs[0], str)
    processor_options = {} if jobs_are_videos else NO_RESIZING
    processor = AutoProcessor.from_pretrained(BASE, **processor_options)
    processor.video_processor.fetch_videos = fetch_videos
    model = AutoModelForImageTextToText.from_pretrained(BASE)
    for job in jobs:
        if jobs_are_videos:
            content = [{"type": "video", "path": job}, QUESTION]
        else:
            content = [*({"type": "image", "image": Image.open(path)} for path in job), QUESTION]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        output_ids = model.generate(**inputs, do_sample=False, max_new_tokens=26)
        text = processor.decode(
            output_ids[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        shape = list(inputs["pixel_values"].shape[1:])
        print(json.dumps({"text": text.strip(), "pixels": shape}), flush=True)


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
