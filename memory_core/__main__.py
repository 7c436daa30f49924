"""The `memcore` command."""

import sys


def main() -> None:
    from memory_core.cli.app import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
