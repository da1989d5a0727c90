"""Providers that misbehave in ways that other tools hide, as the user of the command line sees them."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support import replies
from tests.support.panel import SEATS, finding, run_cli, run_json, script
from tests.support.runs import finished

pytestmark = pytest.mark.usefixtures("change")

FOUND = {"findings": [finding()]}


def test_a_model_that_refuses_a_temperature_works(server):
    def fussy(request):
        return replies.status(400, "Unsupported parameter.") if "temperature" in json.dumps(request.body) else FOUND

    script(server, {"alpha": FOUND, "beta": fussy, "gamma": FOUND})
    assert run_json("review", *SEATS)[1]["status"] == "complete"


def test_a_default_model_that_is_gone_is_named_with_the_setting_that_replaces_it(server):
    script(server, lambda request: replies.status(404) if request.wire == "anthropic" else {"findings": []})
    _, result = run_json("review", "--yes")
    (gone,) = [member for member in result["members"] if member["status"] == "failed"]
    assert (result["status"], gone["model"].startswith("anthropic/")) == ("degraded", True)
    assert all(text in gone["error"] for text in (gone["model"], "`models` setting"))


def test_one_answer_of_three_is_never_called_agreement(server, repo):
    script(server, {"alpha": FOUND, "beta": replies.HANG, "gamma": replies.HANG})
    run_cli("review", "-m", "openai/alpha")  # alpha's answer is cached, and so never late
    repo.git("switch", "-qc", "other")  # so that the review does not continue that one
    done = run_cli("review", *SEATS, "--timeout", 0.5, "--strategy", "vote")
    _, result = run_json("runs", "show")
    assert (done.exit_code, result["verdict"]) == (3, "incomplete")
    assert [member["status"] for member in result["members"]] == ["ok", "failed", "failed"]
    assert "1 of 3" in done.stdout.splitlines()[0]
    assert not re.search("unanimous|agree", done.stdout)
    assert result["findings"][0]["standing"] == "unconfirmed"


def test_stdout_holds_only_json_when_providers_fail_and_litellm_talks(server):
    script(server, {"alpha": FOUND, "beta": replies.status(400), "gamma": replies.HTML})
    done = finished("review", *SEATS, "--format", "json", env=os.environ | {"LITELLM_LOG": "DEBUG"})
    assert (done.returncode, json.loads(done.stdout)["status"]) == (3, "incomplete")


@pytest.mark.parametrize("command", [[], ["review"], ["merge"]])
def test_help_needs_neither_the_network_nor_litellm(command):
    guarded = (
        "import socket, sys; socket.socket.connect = socket.getaddrinfo = sys.modules['litellm'] = None;"
        "from ensemble.cli import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", guarded, *command, "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stdout[:6], done.stderr) == (0, "Usage:", "")
