"""A report file is replaced whole or not at all."""

import json
import stat

import pytest

from harness import formats, machine, made_up

every_format = pytest.mark.parametrize("kind", formats.NAMES)

# Runs a command beside a disk of its own, then copies out what is left on that disk.
ON_SMALL_DISK = """
size=$1 prepare=$2; shift 2
mkdir disk && mount -t tmpfs -o "size=$size" tmpfs disk && eval "$prepare" || exit 99
"$@"; code=$?
cp -a disk left; exit $code
"""
FILL_WHILE_STOPPED = """
"$@" &
until grep -q '^State:.T' /proc/$!/status; do sleep 0.02; done
cat /dev/zero >disk/junk 2>/dev/null
kill -CONT $! && wait $!
"""


def on_small_disk(size, prepare="true"):
    machine.require_namespaces()
    return ("unshare", "--mount", "sh", "-c", ON_SMALL_DISK, "sh", str(size), prepare)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def stored(tmp_path):
    """The command that renders a passing run."""
    path = tmp_path / "stored.json"
    path.write_text(json.dumps(made_up.healthy()))
    return (machine.PROGRAM, "report", path)


@every_format
def test_an_unwritable_path_is_found_before_any_test(ddpbench, kind):
    result = ddpbench.run(
        f"--tests bandwidth --{kind} missing/file", ranks=2, shim=True, report=False
    )
    assert result.exit_code == 2
    assert f"--{kind}: 'missing/file' cannot be written: No such file" in result.stderr
    assert not any(counts.get("MPI_Allreduce") for counts in result.shim.values())


@every_format
def test_a_folder_is_not_a_file(ddpbench, stored, tmp_path, kind):
    (tmp_path / "out" / "folder").mkdir(parents=True)
    result = ddpbench.run_command(*stored, f"--{kind}", tmp_path / "out" / "folder")
    assert (result.exit_code, "Is a directory" in result.stderr) == (2, True)
    assert names_in(tmp_path / "out") == ["folder"]


@every_format
def test_a_disk_too_small_keeps_the_old_file_and_no_part_of_the_new(ddpbench, stored, kind):
    disk = on_small_disk(8192, "echo old >disk/file")
    result = ddpbench.run_command(*disk, *stored, f"--{kind}", "disk/file")
    assert (result.exit_code, "No space left" in result.stderr) == (2, True)
    assert names_in(result.folder / "left") == ["file"]
    assert (result.folder / "left/file").read_text() == "old\n"


@every_format
def test_a_disk_that_is_full_already_keeps_no_old_pass(ddpbench, stored, tmp_path, kind):
    assert ddpbench.run_command(*stored, f"--{kind}", tmp_path / "old").exit_code == 0
    disk = on_small_disk(
        "1m", f"cp {tmp_path}/old disk/file; cat /dev/zero >disk/junk 2>&1 || true"
    )
    options = f"--tests bandwidth -e 8 -n 2 --{kind} disk/file"
    result = ddpbench.run(options, ranks=1, fault="flip", wrapper=disk, report=False)
    assert result.exit_code in (2, 4)
    left = result.folder / "left/file"
    assert not left.exists() or formats.verdict_in(kind, formats.READERS[kind](left)) != "pass"


def test_two_spellings_of_one_path_are_refused(ddpbench, stored, tmp_path):
    (tmp_path / "link").symlink_to("out")
    for other in (tmp_path / "out", f"{tmp_path}/./out", tmp_path / "link"):
        result = ddpbench.run_command(*stored, "--csv", tmp_path / "out", "--html", other)
        assert (result.exit_code, "also the file of --csv" in result.stderr) == (2, True)


def test_a_disk_that_fills_during_the_run_keeps_whole_files_and_no_pass(ddpbench):
    result = ddpbench.run(
        f"--tests bandwidth -e 8 -n 2 {formats.options(*formats.NAMES, folder='disk')}",
        ranks=1,
        fault="stop:in=MPI_Allreduce,call=1",
        wrapper=(*on_small_disk("1m"), "sh", "-c", FILL_WHILE_STOPPED, "sh"),
        report=False,
    )
    assert (result.exit_code, "No space left" in " ".join(result.stdout.split())) == (7, True)
    assert names_in(result.folder / "left") == sorted(["junk", *formats.NAMES.values()])
    assert formats.Files(result.folder / "left").verdict == "incomplete"


def test_a_pass_is_taken_back_even_without_room_for_a_second_copy(ddpbench, stored):
    # There is room for one JSON, which says pass. The CSV then fails, and with it the command.
    files = ("--json", "disk/report.json", "--csv", "/dev/full")
    result = ddpbench.run_command(*on_small_disk("1m,nr_inodes=2"), *stored, *files)
    assert result.exit_code == 7
    assert formats.read(result.folder / "left", "json")["exit_code"] == 7


def test_links_and_modes_stay(ddpbench, stored, tmp_path):
    (tmp_path / "old.csv").touch()
    (tmp_path / "old.csv").chmod(0o640)
    (tmp_path / "csv").symlink_to("old.csv")
    (tmp_path / "junit").symlink_to("new.xml")
    files = ("--csv", tmp_path / "csv", "--junit", tmp_path / "junit")
    assert ddpbench.run_command(*stored, *files).exit_code == 0
    assert formats.read_csv(tmp_path / "old.csv")
    assert formats.read_junit(tmp_path / "new.xml").get("failures") == "0"
    assert stat.S_IMODE((tmp_path / "old.csv").stat().st_mode) == 0o640


def test_the_longest_file_name_can_be_written(ddpbench, stored):
    result = ddpbench.run_command(*stored, "--csv", "x" * 255)
    assert formats.read_csv(result.folder / ("x" * 255))


def test_a_stream_gets_one_document(ddpbench, stored):
    result = ddpbench.run_command(*stored, "--junit", "/dev/stderr", "--trace", "/dev/full")
    assert result.exit_code == 7
    assert result.stderr.count("<?xml") == 1
