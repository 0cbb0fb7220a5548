"""Caption clips with transformers' own pipeline for `fast`'s base model, for baselines.py.

It reads the clips, the question and the most tokens to write, as a JSON list. Each clip is either a
video's path, which goes through the pipeline's defaults, or a list of 384-pixel pictures.

Usage: python benchmarks/drafting/stock.py < REQUEST
"""

import json
import sys

from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import load_video

BASE = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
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


def main(jobs: list[str | list[str]], question: str, max_tokens: int) -> None:
    jobs_are_videos = isinstance(jobs[0], str)
    processor_options = {} if jobs_are_videos else NO_RESIZING
    processor = AutoProcessor.from_pretrained(BASE, **processor_options)
    processor.video_processor.fetch_videos = fetch_videos
    model = AutoModelForImageTextToText.from_pretrained(BASE)
    for job in jobs:
        if jobs_are_videos:
            content = [{"type": "video", "path": job}]
        else:
            content = [{"type": "image", "image": Image.open(path)} for path in job]
        content.append({"type": "text", "text": question})
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        output_ids = model.generate(**inputs, do_sample=False, max_new_tokens=max_tokens)
        prompt_length = inputs["input_ids"].shape[1]
        text = processor.decode(output_ids[0, prompt_length:], skip_special_tokens=True)
        print(json.dumps({"text": text.strip(), "tokens": prompt_length}), flush=True)


if __name__ == "__main__":
    main(*json.load(sys.stdin))
