"""A panel for reviews that follow each other."""

from tests.support.panel import SEATS, confirm_by_title, ids_by_title, run_json, script

CLEAN = {"findings": []}


def is_recheck(request):
    return "- fixed: " in request.text


def ruling(verdicts):
    """An arbiter that confirms new claims. `verdicts` is its recheck: one ruling, or {model or title: ruling}."""

    def arbiter(request):
        if not is_recheck(request):
            return confirm_by_title(request)

        def said(title):
            if isinstance(verdicts, dict):
                return verdicts.get(request.model) or verdicts.get(title, "confirmed")
            return verdicts

        titles = ids_by_title(request).items()
        return {"groups": [{"ids": ids, "ruling": said(title), "reason": "So the code says."} for title, ids in titles]}

    return arbiter


def review(server, members=CLEAN, recheck="confirmed", *args, seats=SEATS):
    """The exit code and the result. `server.requests` then holds this review's calls alone."""
    server.requests.clear()
    script(server, members, recheck if callable(recheck) else ruling(recheck))
    return run_json("review", *seats, *args)


def numbers(result, key="findings"):
    return [each["number"] for each in result[key]]


def rechecks(server):
    return [request.model for request in server.requests if is_recheck(request)]
