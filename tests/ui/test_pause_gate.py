import threading

from dvcapp.ui.pause_gate import PauseGate, PauseReason


def test_work_waits_until_every_reason_has_gone():
    gate = PauseGate()
    gate.pause(PauseReason.DECODING)
    gate.pause(PauseReason.FINETUNING)
    waiter = threading.Thread(target=gate.wait, daemon=True)
    waiter.start()
    gate.resume(PauseReason.DECODING)
    waiter.join(0.05)
    assert waiter.is_alive()
    assert gate.is_paused_for(PauseReason.FINETUNING)
    assert not gate.is_paused_for(PauseReason.DECODING)
    gate.resume(PauseReason.FINETUNING)
    waiter.join(30)
    assert not waiter.is_alive()


def test_a_timed_pause_ends_by_itself():
    gate = PauseGate()
    gate.pause(PauseReason.TIMELINE_MOVING, seconds=0.01)
    gate.wait()
    assert gate.is_open
