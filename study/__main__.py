"""Usage: python3 -I __main__.py MVEE [ARGUMENT...], which is what `mvee study` executes."""

import sys
from importlib.util import find_spec
from pathlib import Path

LIBRARIES = ("jinja2", "matplotlib", "psutil", "pydantic", "scipy", "tqdm")

if __name__ == "__main__":
    if find_spec("tomllib") is None:
        print("mvee: a study needs Python 3.11 or later as /usr/bin/python3", file=sys.stderr)
        sys.exit(125)
    # Some are imported only for the report, which is too late to find out.
    if missing := " ".join(f"python3-{name}" for name in LIBRARIES if find_spec(name) is None):
        print(f"mvee: a study needs more packages; run: apt-get install {missing}", file=sys.stderr)
        sys.exit(125)
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    from study.cli import main

    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
