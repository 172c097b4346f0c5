"""The reference pages are generated from the tables of options, findings and JSON keys."""

import subprocess

from harness import machine

PAGES = {"options.md", "findings.md", "json.md", "report.schema.json"}


def test_the_committed_pages_are_up_to_date(tmp_path):
    subprocess.run([machine.BUILD / "src/write_manual", tmp_path], check=True, timeout=60)
    assert {page.name for page in tmp_path.iterdir()} == PAGES
    docs = machine.ROOT / "docs"
    stale = [name for name in PAGES if (tmp_path / name).read_text() != (docs / name).read_text()]
    assert not stale, f"{stale} in docs/ are stale; run: build/src/write_manual docs"
