"""Draft, correct and export videos for training: python prepare_dataset.py VIDEOS OUTPUT"""

import sys

from dvcapp import api

videos, output = sys.argv[1:]
with api.open_project(f"{output}.dvcproj", annotator="script") as project:
    for draft in project.draft(videos, model="fast"):
        # These rules stand in for your own, such as a lookup in your notes or a larger model.
        if draft.end - draft.start < 1 or len(draft.caption.split()) < 3:
            project.reject(draft)
        else:
            caption = draft.caption.replace(" is seen ", " is ").replace(" are seen ", " are ")
            project.accept(draft, caption=caption[0].upper() + caption[1:].rstrip(".") + ".")
    for video in project.videos():
        project.finish(video)
    count = project.export(output, "sharegpt", size=448)
print(f"Wrote {count} conversations with their clips to {output}.")
