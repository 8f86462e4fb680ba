"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import stat
from pathlib import Path
from uuid import uuid4


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Replace the file, or what it links to, in one step. A pipe or device is written to."""
    if _is_special(path):
        Path(path).write_text(text, encoding="utf-8")
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _is_special(path: str | os.PathLike[str]) -> bool:
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return False
