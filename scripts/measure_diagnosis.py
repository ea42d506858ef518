"""Measure the diagnosis: how often it is right on real libraries, and wrong on unlisted bugs.

    python scripts/measure_diagnosis.py libraries [--development] [LIBRARY...]
    python scripts/measure_diagnosis.py bugs [COUNT]

`libraries` needs the `ports` extra. docs/verdicts.md describes both methods.
"""

import argparse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    libraries = commands.add_parser("libraries")
    libraries.add_argument("names", nargs="*")
    libraries.add_argument("--development", action="store_true")
    commands.add_parser("bugs").add_argument("count", type=int, nargs="?", default=20)
    arguments = parser.parse_args()
    if arguments.command == "libraries":
        from diagnosis_rates.libraries import measure_libraries

        measure_libraries(arguments.names, arguments.development)
    else:
        from diagnosis_rates.bugs import measure_bugs

        measure_bugs(arguments.count)


if __name__ == "__main__":
    main()
