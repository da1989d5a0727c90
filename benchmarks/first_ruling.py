"""Run in the sandbox: reviews with the given models, and prints the clock at the first ruled finding and the JSON."""

import sys
import time

import ensemble
from ensemble.events import Event, Ruled


def main() -> None:
    times = []

    def listen(event: Event) -> None:
        if isinstance(event, Ruled) and event.findings:
            times.append(time.monotonic())

    result = ensemble.review_sync(base="main", models=sys.argv[1:], on_event=listen)
    print(min(times, default=time.monotonic()), ensemble.render(result, "json"))


if __name__ == "__main__":
    main()
