"""Flags, barriers, and the rendezvous that every ordering between cores reduces to."""

from collections.abc import Callable

from ascemu.isa.arch import Feature, archs_with
from ascemu.isa.fault import Fault
from ascemu.isa.machine import Pipe
from ascemu.isa.plan import ANY_DTYPE, Field, Form, Immediate, Instruction, Plan, ScalarWork, SyncKind, SyncWork
from ascemu.isa.plan import EVENT_IDS as EVENT_IDS

MUTEX_IDS = 28
CROSS_CORE_IDS = 16
CROSS_CORE_DEPTH = 15  # sets that a cross-core flag's counter holds

_SOURCE, _TARGET = Field("source", max(Pipe)), Field("target", max(Pipe))
_FROM_QUEUE = Field("from_queue", 2)  # 0 for a bare flag, 1 for a queue of depth 0 or 1, and 2 for a deeper one
_LEASE = Field("lease", 1, -1)
_PIPE = Field.of("pipe", Pipe)
MUTEX_ID = Field("id", MUTEX_IDS - 1, mend="28 to 31 are the system's")
NO_HOLDER = -1


def _flag(kind: SyncKind) -> Callable[[Form], Plan]:
    def plan(form: Form) -> Plan:
        source, target = Pipe(form["source"]), Pipe(form["target"])
        work = SyncWork(kind, source, target, form["from_queue"])
        return Plan(form, source if kind is SyncKind.SET else target, work, lease=form["lease"])

    return plan


def _barrier(form: Form) -> Plan:
    pipe = Pipe(form["source"])
    if pipe is Pipe.S:
        raise Fault("field-range", "PipeBarrier: PIPE_S is not allowed; the scalar unit orders its own work")
    return Plan(form, pipe, SyncWork(SyncKind.BARRIER, pipe, pipe))


def _signal(form: Form) -> Plan:
    pipe = Pipe(form["source"])
    return Plan(form, pipe, SyncWork(SyncKind.SIGNAL, pipe))


def _lock(form: Form) -> Plan:
    pipe = Pipe(form["pipe"])
    if form["last_holder"] == NO_HOLDER:
        return Plan(form, Pipe.S, ScalarWork("flag"))
    return Plan(form, pipe, SyncWork(SyncKind.WAIT, Pipe(form["last_holder"]), pipe, mutex=form["id"]))


def _unlock(form: Form) -> Plan:
    pipe = Pipe(form["pipe"])
    return Plan(form, pipe, SyncWork(SyncKind.SET, pipe, pipe, mutex=form["id"]))


def _await_on_pipe(form: Form) -> Plan:
    pipe = Pipe(form["pipe"])
    return Plan(form, pipe, SyncWork(SyncKind.AWAIT, target=pipe))


SET_FLAG = Instruction(
    "set_flag",
    ("SetFlag",),
    "sets a flag once the source pipe's earlier work is done",
    None,
    ("buffer",),
    (_SOURCE, _TARGET, _FROM_QUEUE, _LEASE),
    _flag(SyncKind.SET),
    immediate=Immediate("event_id", high=EVENT_IDS - 1),
)
WAIT_FLAG = Instruction(
    "wait_flag",
    ("WaitFlag",),
    "holds the target pipe until the flag is set, then clears it",
    None,
    ("buffer",),
    (_SOURCE, _TARGET, _FROM_QUEUE, _LEASE),
    _flag(SyncKind.WAIT),
    immediate=Immediate("event_id", high=EVENT_IDS - 1),
)
BARRIER = Instruction(
    "pipe_barrier", ("PipeBarrier",), "holds a pipe until its earlier work is done", None, (), (_SOURCE,), _barrier
)
BARRIER_ALL = Instruction(
    "pipe_barrier_all",
    ("PipeBarrier",),
    "holds the scalar unit until every pipe has drained",
    Pipe.S,
    (),
    (),
    lambda form: Plan(form, Pipe.S, SyncWork(SyncKind.BARRIER_ALL)),
)
QUEUE_STEP = Instruction(
    "queue_step",
    (),
    "a TQue call that needs no flag",
    Pipe.S,
    ("buffer",),
    (_LEASE,),
    lambda form: Plan(form, Pipe.S, ScalarWork("queue"), lease=form["lease"]),
)
SIGNAL = Instruction(
    "set_cross_core",
    ("CrossCoreSetFlag",),
    "signals other cores once the pipe's earlier work is done",
    None,
    (),
    (_SOURCE,),
    _signal,
    immediate=Immediate("rendezvous"),
)
AWAIT = Instruction(
    "wait_cross_core",
    ("CrossCoreWaitFlag",),
    "holds the scalar unit until other cores have signalled",
    Pipe.S,
    (),
    (),
    lambda form: Plan(form, Pipe.S, SyncWork(SyncKind.AWAIT)),
    immediate=Immediate("rendezvous"),
)
AWAIT_ON_PIPE = Instruction(
    "wait_cross_core_pipe",
    ("CrossCoreWaitFlag",),
    "holds one pipe until other cores have signalled",
    None,
    (),
    (_PIPE,),
    _await_on_pipe,
    dict.fromkeys(archs_with(Feature.WAITS_BY_PIPE), ANY_DTYPE),
    immediate=Immediate("rendezvous"),
)
LOCK = Instruction(
    "mutex_lock",
    ("Mutex::Lock",),
    "holds a pipe until the mutex's last unlock has acted, unless that was the same pipe's",
    None,
    (),
    (_PIPE, MUTEX_ID, Field("last_holder", max(Pipe), NO_HOLDER, names={"NONE": NO_HOLDER, **_PIPE.names})),
    _lock,
    dict.fromkeys(archs_with(Feature.MUTEX), ANY_DTYPE),
)
UNLOCK = Instruction(
    "mutex_unlock",
    ("Mutex::Unlock",),
    "releases a mutex once the pipe's earlier work is done",
    None,
    (),
    (_PIPE, MUTEX_ID),
    _unlock,
    dict.fromkeys(archs_with(Feature.MUTEX), ANY_DTYPE),
)
