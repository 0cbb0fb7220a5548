"""A small LeRobot v3 dataset, whose frames show their numbers within their files."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
from numbered_videos import H264, write_numbered

FPS = 25
LENGTHS = 30, 47, 33  # in frames; no episode but the first starts on a keyframe
TOP, WRIST = "observation.images.top", "observation.images.wrist"
WRIST_FIRST_NUMBER = 500
DATA_FILE = "data/chunk-000/file-000.parquet"


def language(style, content, timestamp):
    row = {"role": "assistant", "content": content, "style": style, "timestamp": timestamp}
    return row | {"camera": None, "tool_calls": None}


SUBTASKS = [
    [language("subtask", "reach", 0.0), language("subtask", "grasp", 0.48)],
    [
        language("plan", "1. Lift it.", 0.0),
        language("subtask", "lift", 0.0),
        language("subtask", "drop", 1.0),
    ],
    [],
]


def write_dataset(root, subtasks="language"):
    """Write three episodes. The top camera has one file, and the wrist's last episode its own."""
    for folder in ("meta/episodes", "data", f"videos/{TOP}", f"videos/{WRIST}"):
        (root / folder / "chunk-000").mkdir(parents=True)
    first_two = sum(LENGTHS[:2])
    for camera, file, count, first in (
        (TOP, 0, sum(LENGTHS), 0),
        (WRIST, 0, first_two, WRIST_FIRST_NUMBER),
        (WRIST, 1, LENGTHS[2], WRIST_FIRST_NUMBER + first_two),
    ):
        write_numbered(root / f"videos/{camera}/chunk-000/file-00{file}.mp4", count, H264, first)

    episodes, frames = [], []
    for index, length in enumerate(LENGTHS):
        start = len(frames)
        episode = {"episode_index": index, "tasks": ["Move the cup."], "length": length}
        episode |= {"data/chunk_index": 0, "data/file_index": 0}
        episode |= {"dataset_from_index": start, "dataset_to_index": start + length}
        for camera in (TOP, WRIST):
            has_own_file = camera == WRIST and index == 2
            first = 0 if has_own_file else start
            episode[f"videos/{camera}/chunk_index"] = 0
            episode[f"videos/{camera}/file_index"] = int(has_own_file)
            episode[f"videos/{camera}/from_timestamp"] = first / FPS
            episode[f"videos/{camera}/to_timestamp"] = (first + length) / FPS
        episodes.append(episode)
        for number in range(length):
            frame = {"action": [number, index], "timestamp": number / FPS, "frame_index": number}
            frame |= {"episode_index": index, "index": start + number, "task_index": 0}
            if subtasks == "language":
                frame |= {"language_persistent": SUBTASKS[index], "language_events": []}
            elif subtasks == "numbered":
                frame["subtask_index"] = int(number >= 10)
            frames.append(frame)
    pq.write_table(
        pa.Table.from_pylist(episodes), root / "meta/episodes/chunk-000/file-000.parquet"
    )
    table = pa.Table.from_pylist(frames)
    table = table.set_column(1, "timestamp", table["timestamp"].cast(pa.float32()))
    pq.write_table(table, root / DATA_FILE)
    tasks = {"task_index": [0], "task": ["Move the cup."]}
    pq.write_table(pa.table(tasks), root / "meta/tasks.parquet")
    if subtasks == "numbered":
        names = {"subtask_index": [0, 1], "__index_level_0__": ["reach", "grasp"]}
        pq.write_table(pa.table(names), root / "meta/subtasks.parquet")

    features = {name: {"dtype": "int64", "shape": [1]} for name in table.column_names}
    features |= {camera: {"dtype": "video", "shape": [96, 160, 3]} for camera in (TOP, WRIST)}
    info = {
        "codebase_version": "v3.0",
        "fps": FPS,
        "splits": {"train": "0:3"},
        "features": features,
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    return root
