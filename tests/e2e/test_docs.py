"""The docs' links lead somewhere, and the manual's commands use options that exist."""

import re

from harness import machine

DOCS = machine.ROOT / "docs"
PAGES = [machine.ROOT / "README.md", machine.ROOT / "CONTRIBUTING.md", *DOCS.rglob("*.md")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page, page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    ]
    assert len(links) > len(PAGES)
    assert [
        f"{page.relative_to(machine.ROOT)}: {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_every_option_in_the_manuals_commands_exists():
    option = r"(?<![\w-])--?[a-zA-Z][\w-]*"
    known = set(re.findall(option, (DOCS / "options.md").read_text()))
    command = r"(?m)^ {4}(?:\$ |(?:mpirun|srun) .* )?ddpbench (?!\d)(.*)"
    used = {
        name
        for page in DOCS.glob("*.md")
        for words in re.findall(command, page.read_text())
        for name in re.findall(option, words)
    }
    assert "--json" in used
    assert used - known == set()
