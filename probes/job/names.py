"""Whether an installed module surely lacks a name, judged from its source."""

from __future__ import annotations

import os
import re

from ..inventory.modules import locate, source_of
from ..system import read_text

_GETS_NAMES_ELSEWHERE = re.compile(r"import\s+\*|exec\(")
_MAKES_NAMES = re.compile(
    r"__getattr__|globals\(\)|locals\(\)|vars\(|setattr\(|sys\.modules|__path__|__dict__"
)
_LISTS_LAZY_NAMES = re.compile(r"^if (typing\.)?TYPE_CHECKING:.*\n(\s*(#.*)?\n)*\s+from \.", re.MULTILINE)


def lacks(module: str, name: str) -> bool:
    """A name counts as there if the source has that word at all, or can make names that it doesn't spell."""
    file = source_of(module)
    source = read_text(file or "")
    if not file or re.search(rf"\b{name}\b", source) or _GETS_NAMES_ELSEWHERE.search(source):
        return False
    folder = os.path.dirname(file)
    if file.endswith("__init__.py") and (locate(name, [folder]) or os.path.isdir(os.path.join(folder, name))):
        return False
    return not name.startswith("__") and (
        not _MAKES_NAMES.search(source) or bool(_LISTS_LAZY_NAMES.search(source))
    )
