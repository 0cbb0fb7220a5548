"""The one table behind the menus, the buttons, the shortcuts and their help."""

from dataclasses import dataclass
from typing import Literal

Need = Literal[
    "nothing",
    "project",
    "video",
    "media",
    "sound",
    "event",
    "job",
    "undo",
    "redo",
    "case",
    "pick",
    "contest",
    "lesson",
    "ancestor",
    "unsaved",
]


@dataclass(frozen=True)
class ActionSpec:
    id: str  # also that of its icon, and of its entries in the settings
    text: str
    keys: tuple[str, ...] = ()
    enabled_when: Need = "nothing"
    button_text: str = ""  # a shorter text
    auto_repeat: bool = False  # while its key is held; a held A must not accept a whole video
    checked: bool | None = None  # for a switch, how it starts


SUGGESTION_ACTION_IDS = "take_1", "take_2", "take_3"
# Each menu is a list of groups. Function keys and Ctrl also work while a caption is being typed.
MENUS: dict[str, list[list[ActionSpec]]] = {
    "&File": [
        [
            ActionSpec("open", "Open video or project…", ("Ctrl+O",)),
            ActionSpec("open_folder", "Open folder…", ("Ctrl+Shift+O",)),
            ActionSpec("open_sample", "Open the sample video"),
        ],
        [
            ActionSpec("add_videos", "Add videos…", (), "project"),
            ActionSpec("add_folder", "Add a folder…", (), "project"),
            ActionSpec("relink", "Find moved videos…", (), "project"),
        ],
        [
            ActionSpec("import", "Import captions…", ("Ctrl+I",), "nothing", "Import captions"),
            ActionSpec("export", "Export reviewed captions…", ("Ctrl+E",), "video", "Export"),
            ActionSpec("export_drafts", "Export drafts…", (), "video"),
            ActionSpec("publish", "Export or publish with options…", ("Ctrl+Shift+E",), "video"),
        ],
        [
            ActionSpec("retry", "Save now", ("Ctrl+S",), "project", "Try again"),
            ActionSpec("save_elsewhere", "Save elsewhere…", (), "project", "Save elsewhere…"),
            ActionSpec("discard", "Discard the edit that is not saved", (), "unsaved", "Discard"),
            ActionSpec("back_up", "Back up now", (), "project"),
            ActionSpec("restore", "Restore a backup…"),
        ],
        [
            ActionSpec("close", "Close the project", ("Ctrl+W",), "project"),
            ActionSpec("quit", "Quit", ("Ctrl+Q",)),
        ],
    ],
    "&Edit": [
        [
            ActionSpec("undo", "Undo", ("Ctrl+Z",), "undo", auto_repeat=True),
            ActionSpec("redo", "Redo", ("Ctrl+Y", "Ctrl+Shift+Z"), "redo", auto_repeat=True),
        ],
        [
            ActionSpec("accept", "Accept", ("A",), "event"),
            ActionSpec("reject", "Reject", ("Del",), "event"),
            ActionSpec("edit", "Edit the caption", ("Return", "Enter"), "event"),
            ActionSpec("quote", "Quote the speech", ("'", "F2"), "event"),
            ActionSpec("flag", "Flag with a note", ("F",), "event", "Flag"),
            ActionSpec("unflag", "Clear the flag", ("Shift+F",), "event", "Clear"),
        ],
        [
            ActionSpec("add", "New event at the playhead", ("N",), "video", "New"),
            ActionSpec("split", "Split at the playhead", ("S",), "event", "Split"),
            ActionSpec("merge", "Merge with the next event", ("M",), "event", "Merge"),
            ActionSpec("start_here", "Start at this frame", ("I",), "event"),
            ActionSpec("end_here", "End with this frame", ("O",), "event"),
        ],
        [
            ActionSpec("replace", "Search and replace…", ("Ctrl+H",), "video"),
            ActionSpec("spelling", "Mark misspellings", checked=True),
        ],
    ],
    "&Play": [
        [
            ActionSpec("play", "Play or pause", ("Space", "Ctrl+Space"), "media"),
            ActionSpec("play_event", "Play the event", ("Shift+Space", "F5"), "event"),
            ActionSpec("loop", "Loop the event", ("L",), checked=False),
            ActionSpec("audition_start", "Audition the start", ("Shift+I", "F6"), "event"),
            ActionSpec("audition_end", "Audition the end", ("Shift+O", "F7"), "event"),
        ],
        [
            ActionSpec("slower", "Slower", ("-", "F3"), "video"),
            ActionSpec("faster", "Faster", ("+", "=", "F4"), "video"),
        ],
        [
            ActionSpec("quieter", "Quieter", ("9",), "video", auto_repeat=True),
            ActionSpec("louder", "Louder", ("0",), "video", auto_repeat=True),
            ActionSpec("mute", "Mute", ("Shift+M",), checked=False),
            ActionSpec("next_track", "Next sound track", ("T",), "sound"),
        ],
    ],
    "&Go": [
        [
            ActionSpec("frame_back", "Back one frame", ("Left",), "media", auto_repeat=True),
            ActionSpec("frame_on", "Forward one frame", ("Right",), "media", auto_repeat=True),
            ActionSpec(
                "second_back", "Back one second", ("Shift+Left", "F8"), "video", auto_repeat=True
            ),
            ActionSpec(
                "second_on", "Forward one second", ("Shift+Right", "F9"), "video", auto_repeat=True
            ),
            ActionSpec("cut_back", "Previous cut", ("Ctrl+Left",), "media", auto_repeat=True),
            ActionSpec("cut_on", "Next cut", ("Ctrl+Right",), "media", auto_repeat=True),
            ActionSpec("nearest_cut", "Nearest cut", ("C",), "media"),
            ActionSpec("to_start", "Start of the video", ("Home",), "video"),
            ActionSpec("to_end", "End of the video", ("End",), "video"),
        ],
        [
            ActionSpec("previous_event", "Previous event", ("Up",), "event", auto_repeat=True),
            ActionSpec("next_event", "Next event", ("Down",), "event", auto_repeat=True),
            ActionSpec("playhead_event", "Event under the playhead", ("E",), "event"),
            ActionSpec("next_gap", "Next stretch without an event", ("G",), "video"),
            ActionSpec("find_speech", "Find in the speech…", ("/",), "video"),
        ],
    ],
    "V&ideo": [
        [
            ActionSpec(
                "finish", "Finish the video", ("Ctrl+Return", "Ctrl+Enter"), "video", "Finish"
            ),
            ActionSpec("skip", "Skip with a reason…", ("Ctrl+K",), "video"),
            ActionSpec("reopen", "Mark as not finished", ("Ctrl+Shift+K",), "video"),
        ],
        [
            ActionSpec("previous_video", "Previous video", ("PgUp",), "video"),
            ActionSpec("next_video", "Next video", ("PgDown",), "video"),
            ActionSpec("filter", "Choose which videos to list", ("Ctrl+L",), "project"),
            ActionSpec("find", "Find a video", ("Ctrl+F",), "project"),
        ],
    ],
    "&Model": [
        [
            ActionSpec("suggest", "Suggest other captions", ("R", "Ctrl+R"), "event", "Suggest"),
            *(
                ActionSpec(name, f"Take suggestion {n}", (str(n), f"Ctrl+{n}"), "event")
                for n, name in enumerate(SUGGESTION_ACTION_IDS, 1)
            ),
        ],
        [
            ActionSpec("coarser", "Coarser drafts", ("Ctrl+Down",), "media"),
            ActionSpec("finer", "Finer drafts", ("Ctrl+Up",), "media"),
        ],
        [
            ActionSpec("draft", "Draft this video", ("Ctrl+D",), "media", "Draft"),
            ActionSpec("draft_all", "Draft all remaining videos", ("Ctrl+Shift+D",), "video"),
            ActionSpec("draft_ahead", "Draft ahead automatically", checked=True),
            ActionSpec("cancel", "Cancel the model's work", ("Ctrl+.",), "job", "Cancel"),
        ],
        [
            ActionSpec("learn", "Learn from my corrections", ("Ctrl+Shift+L",), "video"),
            ActionSpec("lesson", "Show what was learnt…", ("Ctrl+Shift+R",), "lesson"),
            ActionSpec("go_back", "Go back to the model before", (), "ancestor"),
        ],
        [
            ActionSpec("hints", "Topic, glossary and speech…", ("Ctrl+G",), "project"),
            ActionSpec("choose_model", "Choose the model…", ("Ctrl+M",)),
        ],
    ],
    "&Dataset": [
        [
            ActionSpec("hand_out", "Hand out packages…", (), "video"),
            ActionSpec("merge_returns", "Merge returns…", ("Ctrl+Shift+M",), "project"),
            ActionSpec("work_as", "Work as…", (), "project"),
            ActionSpec("set_split", "Set this video's split…", (), "video"),
        ],
        [
            ActionSpec("checks", "Checks", ("Ctrl+Shift+C",), "project"),
            ActionSpec("cases", "Settle cases", ("Ctrl+J",), "project"),
            ActionSpec("spot_check", "Spot check", ("Ctrl+Shift+S",), "project"),
            ActionSpec("next_item", "Next in that list", ("P",), "project", auto_repeat=True),
            ActionSpec(
                "previous_item", "Previous in that list", ("Shift+P",), "project", auto_repeat=True
            ),
        ],
        [
            ActionSpec("settle_easy", "Settle the easy cases…", (), "project", "Easy cases…"),
            ActionSpec("take_first", "Take the first annotator's", ("J",), "case"),
            ActionSpec("take_second", "Take the second annotator's", ("K",), "case"),
            ActionSpec("take_combined", "Take their changes combined", ("D",), "case"),
            ActionSpec("take_both", "Take both", ("B",), "case"),
            ActionSpec("take_neither", "Take neither", ("X",), "case"),
            ActionSpec("edit_first", "Take the first's, and edit it", ("Shift+J",), "case"),
            ActionSpec("edit_second", "Take the second's, and edit it", ("Shift+K",), "case"),
            ActionSpec("send_back", "Send back with a note…", ("U",), "pick", "Send back…"),
        ],
        [
            ActionSpec("agreement", "Agreement and rates…", (), "project"),
            ActionSpec("scores", "Scores…", ()),
            ActionSpec("changes", "Changes since a version…", (), "project"),
        ],
    ],
    "I&nspect": [
        [
            ActionSpec("inspecting", "Give the traces more room", ("Ctrl+Shift+I",), checked=False),
            ActionSpec("overlay", "Tint the caption over the video", ("H",), checked=False),
            ActionSpec("alpha_lanes", "α under the timeline", ("Shift+L",), checked=False),
            ActionSpec("stretch", "Stretch the α scale", ("Shift+H",), checked=True),
        ],
        [
            ActionSpec("previous_word", "Previous word", (",",), "video", auto_repeat=True),
            ActionSpec("next_word", "Next word", (".",), "video", auto_repeat=True),
            ActionSpec("next_layer", "Next layer", ("Q",), "video"),
            ActionSpec("next_head", "Next head", ("Shift+Q",), "video"),
        ],
        [
            ActionSpec("trace", "Trace the event as it stands", ("W",), "video", "Trace"),
            ActionSpec("force", "Force its caption, or stop forcing", ("Shift+W",), "video"),
            ActionSpec("experiment", "Try a change…", ("Ctrl+Shift+T",), "video", "Try…"),
        ],
        [
            ActionSpec("compare", "Compare models…", ("Ctrl+B",), "video", "Models…"),
            ActionSpec(
                "run_compared", "Run them on all segments", ("Ctrl+Shift+B",), "contest", "Run all"
            ),
            ActionSpec("next_segment", "Next segment", ("]",), "contest", auto_repeat=True),
            ActionSpec("previous_segment", "Previous segment", ("[",), "contest", auto_repeat=True),
            ActionSpec("stop_comparing", "Stop comparing", (), "contest"),
        ],
        [
            ActionSpec("plots", "Plots of the project…", ("Ctrl+Shift+P",), "project", "Plots…"),
            ActionSpec("figure", "Export the figure…", ("Ctrl+Shift+F",), "video", "Figure…"),
        ],
    ],
    "&View": [
        [
            ActionSpec("subtitles", "Captions over the video", ("V",), checked=True),
            ActionSpec("history", "Switch between α and history", ("Y",), "project"),
        ],
        [
            ActionSpec("zoom_in", "Zoom in", ("Ctrl++", "Ctrl+="), "video", auto_repeat=True),
            ActionSpec("zoom_out", "Zoom out", ("Ctrl+-",), "video", auto_repeat=True),
            ActionSpec("zoom_event", "Zoom to the event", ("Z",), "event"),
            ActionSpec("zoom_all", "Show the whole video", ("Shift+Z", "Ctrl+0"), "video"),
            ActionSpec("follow", "Follow the playhead", checked=True),
            ActionSpec("snap", "Snap to cuts and events", checked=True),
            ActionSpec("spectrogram", "Spectrogram", checked=True),
            ActionSpec("speech", "Speech lane", checked=True),
        ],
        [
            ActionSpec("light", "Light theme", ("Ctrl+T",), checked=False),
            ActionSpec("reset_layout", "Reset the panels", (), "project"),
        ],
    ],
    "&Help": [[ActionSpec("keys", "Keys…", ("F1",)), ActionSpec("about", "About dvcapp")]],
}
ACTIONS = {c.id: c for groups in MENUS.values() for group in groups for c in group}
