"""What only this process can know of itself. Nothing here loads or starts a library."""

import ctypes
import linecache
import os
import re
import sys
import traceback
from typing import Any, NamedTuple

# For each back end: the starts of the names of its runtime's and its library's files, and of the
# runtime's functions.
RUNTIMES = {
    "nccl": ("libcudart", "libnccl.so", "cuda"),
    "rccl": ("libamdhip64", "librccl.so", "hip"),
    "hccl": ("libSynapse", "", ""),
}
PF_FORKNOEXEC = 0x40  # among the flags in /proc/pid/stat


def mapped(pid: int | str = "self") -> dict[str, str]:
    """Each library in a process, with an address of it."""
    with open(f"/proc/{pid}/maps", errors="surrogateescape") as maps:
        rows = [line.rstrip("\n").split(maxsplit=5) for line in maps if ".so" in line]
    return {row[5]: row[0] for row in rows if "x" in row[1]}


def find(files: dict[str, str], start: str) -> list[str]:
    return [path for path in files if start and os.path.basename(path).startswith(start)]


def ask(paths: list[str], function: str, answer: Any, *rest: int) -> Any:
    """What a function of a loaded library puts into its first argument, or None."""
    try:
        call = getattr(ctypes.CDLL(paths[0], os.RTLD_NOLOAD), function)
    except (IndexError, OSError, AttributeError):
        return None
    return answer.value if call(ctypes.byref(answer), *rest) == 0 else None


def process_group() -> Any:
    dist = sys.modules.get("torch.distributed")
    return dist.group.WORLD if dist and hasattr(dist, "group") else None


def has_context(files: dict[str, str]) -> bool:
    """The driver refuses this until something else has initialised it."""
    return bool(ask(find(files, "libcuda.so"), "cuCtxGetCurrent", ctypes.c_void_p()))


class Fork(NamedTuple):
    """What came by a fork, and so is the parent's to use."""

    runtime: str
    group: Any


_noted: dict[str, Fork] = {}


def _note_fork() -> None:
    files, earlier = mapped(), _noted.get("in child", Fork("", None))
    runtime = "Synapse" if find(files, "libSynapse") else "CUDA" if has_context(files) else ""
    _noted["in parent"] = Fork(earlier.runtime or runtime, process_group())


def _keep_note() -> None:
    _noted["in child"] = _noted.get("in parent", Fork("", process_group()))


# The parent lets go of the group again, which the script may want to destroy.
os.register_at_fork(
    before=_note_fork, after_in_child=_keep_note, after_in_parent=lambda: _noted.pop("in parent", 0)
)


def inherited() -> Fork | None:
    if "in child" in _noted:
        return _noted["in child"]
    with open("/proc/self/stat", "rb") as stat:
        if not int(stat.read().rpartition(b")")[2].split()[6]) & PF_FORKNOEXEC:
            return None
    # ddpbench was imported after the fork. What was inherited has the same address in the parent.
    try:
        shared = dict(mapped().items() & mapped(os.getppid()).items())
    except OSError:
        shared = {}
    return Fork("Synapse" if find(shared, "libSynapse") else "", process_group())


def running_mpi() -> Any:
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi if mpi and mpi.Is_initialized() and not mpi.Is_finalized() else None


def imports_mpi() -> bool:
    """Whether it has, or the calling code is about to: afterwards a second start has failed."""
    names = list(sys.modules)
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if code.co_name != "<module>":
            names += code.co_names
        else:  # a spawned worker skips an indented import, as under `if __name__ == "__main__"`
            source = "".join(linecache.getlines(code.co_filename))
            names += re.findall(r"(?m)^(?:from|import) (\w+)", source)
    return "mpi4py" in names or "mpi4py.MPI" in names


def is_child() -> bool:
    processes = sys.modules.get("multiprocessing.process")
    return bool(processes and processes.parent_process())


def group_kind() -> int:
    """As enum group_kind in src/doctor/worker.h."""
    dist = sys.modules["torch.distributed"]
    backend = str(dist.get_backend())
    if backend == "undefined":
        return 4
    if "nccl" in backend or "hccl" in backend:
        return 1
    return 2 if dist.is_nccl_available() or "habana_frameworks" in sys.modules else 3


def device_facts(files: dict[str, str], backend: str, group: Any) -> dict[str, Any]:
    start, library_start, prefix = RUNTIMES[backend]
    runtime, library = find(files, start), find(files, library_start)
    cuda: Any = sys.modules.get("torch.cuda")
    facts: dict[str, Any] = {"default_device": 0 if prefix else None}
    device = None
    if cuda and cuda.is_initialized():
        # set_device(0) makes no context, and a tensor on a device does not make that one current.
        holding = [i for i in range(cuda.device_count()) if cuda.memory_reserved(i)]
        device = cuda.current_device() or (holding[-1] if holding else 0)
        facts["left_default"] = int(device != cuda.current_device() and 0 not in holding)
    elif has_context(files):
        device = ask(runtime, f"{prefix}GetDevice", ctypes.c_int())
    has_started = device is not None
    if bound := getattr(group, "bound_device_id", None):
        device, facts["left_default"] = bound.index, 0
    if has_started:  # it sees what it saw then, whatever the environment says now
        facts["visible"] = ask(runtime, f"{prefix}GetDeviceCount", ctypes.c_int())
        name = ctypes.create_string_buffer(32)
        bus_id = ask(runtime, f"{prefix}DeviceGetPCIBusId", name, len(name), device or 0)
        facts["bus_id"] = bus_id and bus_id.decode().lower()
    elif backend == "nccl" and getattr(cuda, "_is_compiled", bool)():
        facts["visible"] = getattr(cuda, "_device_count_nvml", lambda: None)()
    if hasattr(sys.modules.get("torch._C"), "_nccl_version"):
        major, minor, patch = cuda.nccl.version()[:3]
        facts["built_for"] = major * 10000 + minor * 100 + patch
    version = ask(library, "ncclGetVersion", ctypes.c_int())
    return facts | {"device": device, "version": version, "path": library[0] if library else None}


def wrappers() -> list[str]:
    """The files of the Python code that traces the script, or that ran before it."""
    found = [
        getattr(getattr(hook, "__code__", None), "co_filename", type(hook).__module__)
        for hook in (sys.gettrace(), sys.getprofile())
        if hook
    ]
    custom = getattr(sys.modules.get("sitecustomize"), "__file__", None) or ""
    folders = os.environ.get("PYTHONPATH", "").split(":")
    if os.path.dirname(custom) in [os.path.abspath(folder) for folder in folders if folder]:
        found.append(custom)
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    names = [frame.f_globals.get("__name__") for frame in frames]
    scripts = [f for f, name in zip(frames, names, strict=True) if name == "__main__"]
    files = [f.f_code.co_filename for f in scripts if f.f_code.co_name == "<module>"]
    found += [file for file in files[1:] if not re.search("^<|/mpi4py/|ipykernel", file)]
    return list(dict.fromkeys(found))


def gather(group: Any) -> dict[str, Any]:
    """The facts that src/setup/worker.c reads. `group` is this process's own, or None."""
    files, fork, mpi = mapped(), inherited(), running_mpi()
    data = sys.modules.get("torch.utils.data")
    in_bad_fork = getattr(sys.modules.get("torch.cuda"), "_is_in_bad_fork", bool)()
    backend = next((name for name, (start, _, _) in RUNTIMES.items() if find(files, start)), None)
    copies = (find(files, start) for start in ("libnccl.so", "librccl.so", "libmpi.so"))
    # From version 2, NumPy's core cannot be initialised again once Python has forgotten it.
    numpy = [path for path in find(files, "_multiarray_umath") if "/numpy/_core/" in path]
    is_imported = any(name.endswith("_multiarray_umath") for name in list(sys.modules))
    facts = {
        "backend": backend,
        "group": group_kind() if group else 0,
        "loads_data": int(bool(data and data.get_worker_info())),
        "forked": int(bool(fork)),
        "inherited": (fork and fork.runtime) or ("CUDA" if in_bad_fork else ""),
        "imports_mpi": int(imports_mpi()),
        "mpi_size": mpi.COMM_WORLD.Get_size() if mpi and not fork else None,
        "copies": next((" and ".join(paths[:2]) for paths in copies if len(paths) > 1), None),
        "forgotten": numpy[0] if numpy and not is_imported else None,
        "wrappers": ", ".join(wrappers()),
    }
    if backend and not facts["inherited"]:
        facts |= device_facts(files, backend, group)
    return facts
