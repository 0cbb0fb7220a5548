"""Times as tools and people write them."""

import pytest

from dvcapp.core.errors import UserError
from dvcapp.formats.times import AmbiguousTimeError, TimeParser


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[(text, 65) for text in ("1m5s", "1 min 5 sec", "1m05", "1'05\"", "PT1M5S", "65000 ms")],
        ("1h2m3.5s", 3723.5),
        ("1,5 min", 90),
        ("2s500ms", 2.5),
        ("0 days 00:01:05.500000", 65.5),
        ("P0DT0H1M5.5S", 65.5),
        ("1 day, 0:00:01", 86401),
        ("1900-01-01 00:01:05", 65),
        ("12:01:05 AM", 65),
        ("00:01:05:250", 65.25),
    ],
)
def test_durations(text, seconds):
    assert TimeParser().parse_us(text) == round(seconds * 1e6)


@pytest.mark.parametrize("text", ["", "PT", "m", "5 apples", "2024-03-01 00:01:05", "1:75"])
def test_what_is_not_a_time(text):
    with pytest.raises(ValueError, match="is not a time"):
        TimeParser().parse_us(text)


@pytest.mark.parametrize(
    ("text", "frame_rate", "frame_number", "true_rate"),
    [
        ("00:10:02:15", 25, 15065, 25),
        ("00:10:02:15", 30, 18075, 30),
        ("00:10:02:15", 29.97, 18075, 30000 / 1001),
        ("01:00:00:00", 23.976, 86400, 24000 / 1001),
        ("01:00:00:00", 23.98, 86400, 24000 / 1001),
        ("00:00:59;29", 29.97, 1799, 30000 / 1001),
        ("00:01:00;02", 29.97, 1800, 30000 / 1001),
        ("00;10;00;00", 29.97, 17982, 30000 / 1001),
        ("01:00:00;00", 30, 107892, 30000 / 1001),
        ("00:01:00;04", 59.94, 3600, 60000 / 1001),
    ],
)
def test_timecodes(text, frame_rate, frame_number, true_rate):
    time_us = TimeParser(frame_rate=frame_rate).parse_us(text)
    assert time_us == pytest.approx(frame_number / true_rate * 1e6, abs=1)


@pytest.mark.parametrize("text", ["00:00:01:27", "00:00:01;02"])
def test_a_timecode_that_the_rate_cannot_have_stops_the_file(text):
    with pytest.raises(AmbiguousTimeError, match="not a timecode at 25"):
        TimeParser(frame_rate=25).parse_us(text)


@pytest.mark.parametrize(
    "cell",
    [
        *("0:05 - 1:10", "0:05–1:10", "0:05 — 1:10", "5-70", "5s-1m10s", "5 to 70", "0:05~1:10"),
        *("00:00:05,000 --> 00:01:10,000", "[5,70]", "(5.0, 70.0)", "['0:05', '1:10']"),
    ],
)
def test_a_range_in_one_cell(events, cell):
    assert events(f"Time\tCaption\n{cell}\tx\n") == [("file", 5, 70, "x")]


@pytest.mark.parametrize(
    ("table", "spans"),
    [
        ("Start (mm:ss)|End (mm:ss)\n0:05|1:10\n59:00|1:00:00", [(5, 70), (3540, 3600)]),
        ("Start (hh:mm)|End (hh:mm)\n0:05|1:10", [(300, 4200)]),
        ("Time\n1-2 min", [(60, 120)]),
        ("Time (ms)\n1500-4250", [(1.5, 4.25)]),
        ("timestamp|duration\n5|2", [(5, 7)]),
        ("start_ms|end_ms\n1.500|4.250", [(1.5, 4.25)]),
        ("start_ms|end_ms\n1,500|4,250", [(1.5, 4.25)]),
        ("start_ms|end_ms\n0.000|900.000", [(0, 0.9)]),
        ("start|end\n1.500|4.250", [(1.5, 4.25)]),
        ("start|end\n(ms)|(ms)\n500|900", [(0.5, 0.9)]),
        ("start|end\n0|3600", [(0, 3600)]),
        ("start_frame|end_frame|fps\n50|100|25\n50|100|50", [(2, 4), (1, 2)]),
        ("start|end\n0:05|1:10\n23:50|24:10:00", [(5, 70), (1430, 1450)]),
        ("start|end\n00:05:00|01:10:00\n23:50:00|24:10:00", [(5, 70), (1430, 1450)]),
        ("start|end|start_ms|end_ms\n0:05|0:09|5230|9100", [(5, 9)]),
        ("from|to|start|end|offset\nAnn|Bob|1|2|30", [(1, 2)]),
    ],
)
def test_the_unit_of_a_table(events, table, spans):
    header, *rows = table.split("\n")
    text = "\n".join([f"{header}|caption", *(f"{row}|x" for row in rows)])
    assert [(start, end) for _, start, end, _ in events(text)] == spans


@pytest.mark.parametrize(
    ("table", "cause", "answer", "span"),
    [
        ("start,end,caption\n0,2480,x", "seconds or milli", {"time_unit": "ms"}, (0, 2.48)),
        ("start,end,caption\n0,2480,x", "seconds or milli", {"time_unit": "s"}, (0, 2480)),
        ("start,end,caption\n0.0,2480.0,x", "seconds or milli", {"time_unit": "ms"}, (0, 2.48)),
        ("start,end,caption\n90000,90400,x", "seconds or milli", {"time_unit": "ms"}, (90, 90.4)),
        ("start\tend\ttext\n0\t320\tx", "seconds or milli", {"format": "whisper"}, (0, 0.32)),
        ("start_ms,end,caption\n500,900,x", "has a unit", {"time_unit": "ms"}, (0.5, 0.9)),
        ("start,end,caption\n12:05:00 AM,1:10:00 AM,x", "rewrote", {"time_unit": "mm:ss"}, (5, 70)),
        ("In mm:ss,Out mm:ss,text\n0:05:00,1:10:00,x", "rewrote", {"time_unit": "mm:ss"}, (5, 70)),
        ("In mm:ss,Out mm:ss,text\n1.30,2.15,x", "decimal", {"time_unit": "s"}, (1.3, 2.15)),
        (
            "start,start_time,end,caption\n1,4,9,x",
            '"start" and "start_time" give different starts',
            {"columns": {"start": "start_time"}},
            (4, 9),
        ),
    ],
)
def test_two_readings_are_asked_about(events, table, cause, answer, span):
    with pytest.raises(UserError, match=cause):
        events(table)
    assert events(table, **answer) == [("file", *span, "x")]


def test_one_bad_cell_does_not_change_the_unit_of_the_others(parse):
    result = parse("start\tend\ttext\nn/a\t1500\tx\n1500.0\t4.25e3\ty\n")
    assert [caption.span.seconds for caption in result.videos[0].captions] == [(1.5, 4.25)]


def test_clock_times_beat_frame_numbers_as_in_epic_kitchens(events):
    table = (
        "narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,"
        "start_frame,stop_frame,narration,verb,all_nouns\n"
        "K1_0,P1,K1,00:00:02.100,00:00:01.50,00:00:03.25,90,195,lift it,lift,\"['a', 'b']\"\n"
        "K2_0,P2,K2,,00:01:40.00,00:01:50.00,5000,5500,fill it,fill,['mug']\n"
    )
    expected = [("K1", 1.5, 3.25, "lift it"), ("K2", 100, 110, "fill it")]
    assert events(table) == events(table, frame_rate=59.94) == expected


@pytest.mark.parametrize(
    ("row", "note"),
    [("00:05:00,00:07:00", "whole minutes"), ("01:00:05:00,01:00:07:10", "hour 01")],
)
def test_times_that_are_often_a_mistake_get_a_warning(parse, row, note):
    [warning] = parse(f"start,end,caption\n{row},x", frame_rate=25).notes
    assert note in warning
