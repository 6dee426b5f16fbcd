"""Entry point of the command line."""

import signal
import sys


def main() -> None:
    # Imports need no cleanup, so Ctrl-C during them ends the process without a traceback.
    previous_handler = signal.getsignal(signal.SIGINT)
    if previous_handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from yeanay import cli

    app = cli.build_application(*sys.argv[1:2])  # imports the command's modules
    signal.signal(signal.SIGINT, previous_handler)
    cli.run(app)


if __name__ == "__main__":
    main()
