"""The real Ryu 4.34, which pip can no longer install: builds it once, and makes it importable.

`python -m controller.manager.ryu_package` builds it ahead of its first use.
"""

import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from skyslice.errors import RunError

VERSION = "4.34"
#: Ryu's build calls a function that later releases of setuptools lack.
_BUILD_TOOLS = "setuptools==67.6.1", "wheel==0.45.1", "pbr==6.1.1"


def install() -> Path:
    """Returns the folder that holds it. It is pure Python, so one copy serves every version."""
    folder = user_cache_path("skyslice") / f"ryu-{VERSION}"
    if not folder.is_dir():
        print(f"Building Ryu {VERSION} in {folder}, once", file=sys.stderr, flush=True)
        try:
            _build(folder)
        except subprocess.CalledProcessError as error:
            raise RunError(
                f"Ryu {VERSION} could not be built; that needs pip's package index:\n"
                + error.output[-1000:]
            ) from None
        except OSError as error:
            if not folder.is_dir():  # Else another process has just finished the same.
                raise RunError(
                    f"cannot keep Ryu in {folder}: {error.strerror}; "
                    "set XDG_CACHE_HOME to a folder that you may write in"
                ) from None
    return folder


def activate() -> None:
    """Call it before the first `import ryu`."""
    sys.path.insert(0, str(install()))
    with warnings.catch_warnings(action="ignore"):  # Eventlet asks its users to move on.
        import eventlet.wsgi
    # Ryu's WebSocket response imports this name, which eventlet has replaced with a flag.
    eventlet.wsgi.ALREADY_HANDLED = []


def _build(folder: Path) -> None:
    def python(executable: str | Path, *words: str | Path) -> None:
        subprocess.check_output([executable, "-m", *words], stderr=subprocess.STDOUT, text=True)

    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        tools, built = Path(scratch, "tools"), Path(scratch, "built")
        python(sys.executable, "venv", tools)
        pip = tools / "bin" / "python", "pip", "install"
        python(*pip, *_BUILD_TOOLS)
        python(*pip, "--no-deps", "--no-build-isolation", "--target", built, f"ryu=={VERSION}")
        built.rename(folder)


if __name__ == "__main__":
    try:
        install()
    except RunError as problem:
        sys.exit(str(problem))
