"""JSON files that stay readable when their writer is killed."""

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def write_json(path: Path, content: Json) -> None:
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps(content, indent=1) + "\n")
    partial.replace(path)


def read_json(path: Path) -> Json:
    content: Json = json.loads(path.read_text())
    return content
