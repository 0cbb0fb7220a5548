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
class Command:
    name: str  # also that of its icon, and of its entries in the settings
    text: str
    keys: tuple[str, ...] = ()
    needs: Need = "nothing"
    button: str = ""  # a shorter text
    repeats: bool = False  # while its key is held; a held A must not accept a whole video
    checked: bool | None = None  # for a switch, how it starts


SUGGESTION_COMMANDS = "take_1", "take_2", "take_3"
# Each menu is a list of groups. Function keys and Ctrl also work while a caption is being typed.
MENUS: dict[str, list[list[Command]]] = {
    "&File": [
        [
            Command("open", "Open video or project…", ("Ctrl+O",)),
            Command("open_folder", "Open folder…", ("Ctrl+Shift+O",)),
            Command("open_sample", "Open the sample video"),
        ],
        [
            Command("add_videos", "Add videos…", (), "project"),
            Command("add_folder", "Add a folder…", (), "project"),
            Command("relink", "Find moved videos…", (), "project"),
        ],
        [
            Command("import", "Import captions…", ("Ctrl+I",), "nothing", "Import captions"),
            Command("export", "Export reviewed captions…", ("Ctrl+E",), "video", "Export"),
            Command("export_drafts", "Export drafts…", (), "video"),
            Command("publish", "Export or publish with options…", ("Ctrl+Shift+E",), "video"),
        ],
        [
            Command("retry", "Save now", ("Ctrl+S",), "project", "Try again"),
            Command("save_elsewhere", "Save elsewhere…", (), "project", "Save elsewhere…"),
            Command("discard", "Discard the edit that is not saved", (), "unsaved", "Discard"),
            Command("back_up", "Back up now", (), "project"),
            Command("restore", "Restore a backup…"),
        ],
        [
            Command("close", "Close the project", ("Ctrl+W",), "project"),
            Command("quit", "Quit", ("Ctrl+Q",)),
        ],
    ],
    "&Edit": [
        [
            Command("undo", "Undo", ("Ctrl+Z",), "undo", repeats=True),
            Command("redo", "Redo", ("Ctrl+Y", "Ctrl+Shift+Z"), "redo", repeats=True),
        ],
        [
            Command("accept", "Accept", ("A",), "event"),
            Command("reject", "Reject", ("Del",), "event"),
            Command("edit", "Edit the caption", ("Return", "Enter"), "event"),
            Command("quote", "Quote the speech", ("'", "F2"), "event"),
            Command("flag", "Flag with a note", ("F",), "event", "Flag"),
            Command("unflag", "Clear the flag", ("Shift+F",), "event", "Clear"),
        ],
        [
            Command("add", "New event at the playhead", ("N",), "video", "New"),
            Command("split", "Split at the playhead", ("S",), "event", "Split"),
            Command("merge", "Merge with the next event", ("M",), "event", "Merge"),
            Command("start_here", "Start at this frame", ("I",), "event"),
            Command("end_here", "End with this frame", ("O",), "event"),
        ],
        [
            Command("replace", "Search and replace…", ("Ctrl+H",), "video"),
            Command("spelling", "Mark misspellings", checked=True),
        ],
    ],
    "&Play": [
        [
            Command("play", "Play or pause", ("Space", "Ctrl+Space"), "media"),
            Command("play_event", "Play the event", ("Shift+Space", "F5"), "event"),
            Command("loop", "Loop the event", ("L",), checked=False),
            Command("audition_start", "Audition the start", ("Shift+I", "F6"), "event"),
            Command("audition_end", "Audition the end", ("Shift+O", "F7"), "event"),
        ],
        [
            Command("slower", "Slower", ("-", "F3"), "video"),
            Command("faster", "Faster", ("+", "=", "F4"), "video"),
        ],
        [
            Command("quieter", "Quieter", ("9",), "video", repeats=True),
            Command("louder", "Louder", ("0",), "video", repeats=True),
            Command("mute", "Mute", ("Shift+M",), checked=False),
            Command("next_track", "Next sound track", ("T",), "sound"),
        ],
    ],
    "&Go": [
        [
            Command("frame_back", "Back one frame", ("Left",), "media", repeats=True),
            Command("frame_on", "Forward one frame", ("Right",), "media", repeats=True),
            Command("second_back", "Back one second", ("Shift+Left", "F8"), "video", repeats=True),
            Command(
                "second_on", "Forward one second", ("Shift+Right", "F9"), "video", repeats=True
            ),
            Command("cut_back", "Previous cut", ("Ctrl+Left",), "media", repeats=True),
            Command("cut_on", "Next cut", ("Ctrl+Right",), "media", repeats=True),
            Command("nearest_cut", "Nearest cut", ("C",), "media"),
            Command("to_start", "Start of the video", ("Home",), "video"),
            Command("to_end", "End of the video", ("End",), "video"),
        ],
        [
            Command("previous_event", "Previous event", ("Up",), "event", repeats=True),
            Command("next_event", "Next event", ("Down",), "event", repeats=True),
            Command("playhead_event", "Event under the playhead", ("E",), "event"),
            Command("next_gap", "Next stretch without an event", ("G",), "video"),
            Command("find_speech", "Find in the speech…", ("/",), "video"),
        ],
    ],
    "V&ideo": [
        [
            Command("finish", "Finish the video", ("Ctrl+Return", "Ctrl+Enter"), "video", "Finish"),
            Command("skip", "Skip with a reason…", ("Ctrl+K",), "video"),
            Command("reopen", "Mark as not finished", ("Ctrl+Shift+K",), "video"),
        ],
        [
            Command("previous_video", "Previous video", ("PgUp",), "video"),
            Command("next_video", "Next video", ("PgDown",), "video"),
            Command("filter", "Choose which videos to list", ("Ctrl+L",), "project"),
            Command("find", "Find a video", ("Ctrl+F",), "project"),
        ],
    ],
    "&Model": [
        [
            Command("suggest", "Suggest other captions", ("R", "Ctrl+R"), "event", "Suggest"),
            *(
                Command(name, f"Take suggestion {n}", (str(n), f"Ctrl+{n}"), "event")
                for n, name in enumerate(SUGGESTION_COMMANDS, 1)
            ),
        ],
        [
            Command("coarser", "Coarser drafts", ("Ctrl+Down",), "media"),
            Command("finer", "Finer drafts", ("Ctrl+Up",), "media"),
        ],
        [
            Command("draft", "Draft this video", ("Ctrl+D",), "media", "Draft"),
            Command("draft_all", "Draft all remaining videos", ("Ctrl+Shift+D",), "video"),
            Command("draft_ahead", "Draft ahead automatically", checked=True),
            Command("cancel", "Cancel the model's work", ("Ctrl+.",), "job", "Cancel"),
        ],
        [
            Command("learn", "Learn from my corrections", ("Ctrl+Shift+L",), "video"),
            Command("lesson", "Show what was learnt…", ("Ctrl+Shift+R",), "lesson"),
            Command("go_back", "Go back to the model before", (), "ancestor"),
        ],
        [
            Command("hints", "Topic, glossary and speech…", ("Ctrl+G",), "project"),
            Command("choose_model", "Choose the model…", ("Ctrl+M",)),
        ],
    ],
    "&Dataset": [
        [
            Command("hand_out", "Hand out packages…", (), "video"),
            Command("merge_returns", "Merge returns…", ("Ctrl+Shift+M",), "project"),
            Command("work_as", "Work as…", (), "project"),
            Command("set_split", "Set this video's split…", (), "video"),
        ],
        [
            Command("checks", "Checks", ("Ctrl+Shift+C",), "project"),
            Command("cases", "Settle cases", ("Ctrl+J",), "project"),
            Command("spot_check", "Spot check", ("Ctrl+Shift+S",), "project"),
            Command("next_item", "Next in that list", ("P",), "project", repeats=True),
            Command(
                "previous_item", "Previous in that list", ("Shift+P",), "project", repeats=True
            ),
        ],
        [
            Command("settle_easy", "Settle the easy cases…", (), "project", "Easy cases…"),
            Command("take_first", "Take the first annotator's", ("J",), "case"),
            Command("take_second", "Take the second annotator's", ("K",), "case"),
            Command("take_combined", "Take their changes combined", ("D",), "case"),
            Command("take_both", "Take both", ("B",), "case"),
            Command("take_neither", "Take neither", ("X",), "case"),
            Command("edit_first", "Take the first's, and edit it", ("Shift+J",), "case"),
            Command("edit_second", "Take the second's, and edit it", ("Shift+K",), "case"),
            Command("send_back", "Send back with a note…", ("U",), "pick", "Send back…"),
        ],
        [
            Command("agreement", "Agreement and rates…", (), "project"),
            Command("scores", "Scores…", ()),
            Command("changes", "Changes since a version…", (), "project"),
        ],
    ],
    "I&nspect": [
        [
            Command("inspecting", "Give the traces more room", ("Ctrl+Shift+I",), checked=False),
            Command("overlay", "Tint the caption over the video", ("H",), checked=False),
            Command("alpha_lanes", "α under the timeline", ("Shift+L",), checked=False),
            Command("stretch", "Stretch the α scale", ("Shift+H",), checked=True),
        ],
        [
            Command("previous_word", "Previous word", (",",), "video", repeats=True),
            Command("next_word", "Next word", (".",), "video", repeats=True),
            Command("next_layer", "Next layer", ("Q",), "video"),
            Command("next_head", "Next head", ("Shift+Q",), "video"),
        ],
        [
            Command("trace", "Trace the event as it stands", ("W",), "video", "Trace"),
            Command("force", "Force its caption, or stop forcing", ("Shift+W",), "video"),
            Command("experiment", "Try a change…", ("Ctrl+Shift+T",), "video", "Try…"),
        ],
        [
            Command("compare", "Compare models…", ("Ctrl+B",), "video", "Models…"),
            Command(
                "run_compared", "Run them on all segments", ("Ctrl+Shift+B",), "contest", "Run all"
            ),
            Command("next_segment", "Next segment", ("]",), "contest", repeats=True),
            Command("previous_segment", "Previous segment", ("[",), "contest", repeats=True),
            Command("stop_comparing", "Stop comparing", (), "contest"),
        ],
        [
            Command("plots", "Plots of the project…", ("Ctrl+Shift+P",), "project", "Plots…"),
            Command("figure", "Export the figure…", ("Ctrl+Shift+F",), "video", "Figure…"),
        ],
    ],
    "&View": [
        [
            Command("subtitles", "Captions over the video", ("V",), checked=True),
            Command("history", "Switch between α and history", ("Y",), "project"),
        ],
        [
            Command("zoom_in", "Zoom in", ("Ctrl++", "Ctrl+="), "video", repeats=True),
            Command("zoom_out", "Zoom out", ("Ctrl+-",), "video", repeats=True),
            Command("zoom_event", "Zoom to the event", ("Z",), "event"),
            Command("zoom_all", "Show the whole video", ("Shift+Z", "Ctrl+0"), "video"),
            Command("follow", "Follow the playhead", checked=True),
            Command("snap", "Snap to cuts and events", checked=True),
            Command("spectrogram", "Spectrogram", checked=True),
            Command("speech", "Speech lane", checked=True),
        ],
        [
            Command("light", "Light theme", ("Ctrl+T",), checked=False),
            Command("reset_layout", "Reset the panels", (), "project"),
        ],
    ],
    "&Help": [[Command("keys", "Keys…", ("F1",)), Command("about", "About dvcapp")]],
}
COMMANDS = {c.name: c for groups in MENUS.values() for group in groups for c in group}
