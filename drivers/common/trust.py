"""The list of trusted folders, in the form that Gemini CLI introduced and Qwen Code took up."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import PurePath

from guardrun.drivers.common.jsonc import settings_in


def with_copies(copies: Mapping[str, str], trusted_folders: str) -> str:
    """The user's list, in which a checkout is trusted as its original is. Otherwise its settings would not load."""
    rules = settings_in(trusted_folders)
    folders = {os.path.dirname(path) if rule == "TRUST_PARENT" else path: rule for path, rule in rules.items()}
    for original, copy in copies.items():
        if above := [folder for folder in folders if PurePath(original).is_relative_to(folder)]:
            rules[copy] = "DO_NOT_TRUST" if folders[max(above, key=len)] == "DO_NOT_TRUST" else "TRUST_FOLDER"
    return json.dumps(rules)
