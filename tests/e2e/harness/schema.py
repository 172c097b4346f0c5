"""Checks a report against the published JSON Schema."""

import functools
import json

import jsonschema

from .machine import ROOT

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())


@functools.cache
def validator():
    return jsonschema.Draft202012Validator(SCHEMA)


def validate(report):
    problems = [
        f"{'/'.join(map(str, error.absolute_path))}: {error.message[:200]}"
        for error in validator().iter_errors(report)
    ]
    assert not problems, "the report breaks docs/report.schema.json:\n" + "\n".join(problems[:10])
