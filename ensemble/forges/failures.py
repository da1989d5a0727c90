"""Turns what went wrong with a forge into an error that names the cause and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager

from ensemble.common.network import CERTIFICATE_ADVICE, CERTIFICATE_FAILED
from ensemble.forges.forge import ForgeError, RejectedError
from ensemble.forges.servers import URL_VARIABLES, Server
from ensemble.repo.secrets.mask import mask
from ensemble.reports.text import one_line

_PERMISSIONS = {
    "GitHub": "The token needs to read contents and, to post, to write pull requests.",
    "GitLab": "The token needs the scope read_api or, to post, api, and at least the Reporter role.",
    "Gitea": "The token needs to read the user and the repository and, to post, to write the repository and issues.",
}


def refusal(server: Server, request: str, status: int, reason: str, wait: float | None = None) -> ForgeError:
    """`wait` is how long a rate limit lasts."""
    if wait is not None:
        advice = f"Its rate limit is reached: try again in {wait:.0f} s."
    elif status < 400:
        advice = f"That is not the API, or it redirects to another host. Check {URL_VARIABLES[server.kind]}."
    else:
        advice = {
            401: "The token is wrong or has expired.",
            403: _PERMISSIONS[server.kind],
            404: "Check the number and the repository, and that the token may read it.",
        }.get(status, "")
    if not server.token() and status in (401, 403, 404, 429):
        advice += f" No token was sent. {server.token_advice}"
    detail = f" ({one_line(mask(reason))[:400]})" if reason else ""
    message = f"{server.api} answered {request} with {status}{detail}. {advice}".strip()
    return (RejectedError if status in (400, 422) and wait is None else ForgeError)(message, status)


def silence(server: Server, cause: Exception) -> ForgeError:
    advice = CERTIFICATE_ADVICE if CERTIFICATE_FAILED.search(repr(cause)) else "Check the connection."
    return ForgeError(f"No answer from {server.api}: {mask(repr(cause))}. {advice}")


@contextmanager
def checked() -> Iterator[None]:
    """Turn the errors that an answer of an unexpected shape causes into a ForgeError."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        variables = ", ".join(URL_VARIABLES.values())
        raise ForgeError(f"The answer is not in the API's form ({error}). Check the address ({variables}).") from error


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        if error.status not in statuses:
            raise
