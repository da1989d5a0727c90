import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from ensemble import limits
from ensemble.cli.chat import COMMANDS
from ensemble.cli.chat.prompt import menu
from ensemble.delegation.chat import Chat
from ensemble.errors import StoppedError
from ensemble.request import Request
from ensemble.store.store import Store
from tests.support.panel import SEATS, run_cli
from tests.support.replies import HANG, status


def offered(text):
    found = menu(Request.of({}), COMMANDS).get_completions(Document(text), CompleteEvent())
    return {completion.text.strip(): completion for completion in found}


def test_the_main_agent_remembers_and_a_named_one_starts_fresh_unless_forked(agents, server):
    server.respond = lambda request: f"Reply {len(server.requests)}."
    done = run_cli("chat", stdin="my word is quince\n@scout a\n\n/fork @critic b\nand?\n/clear\nagain\n/exit\nnever\n")
    assert done.stdout.splitlines() == [f"Reply {number}." for number in range(1, 6)]
    assert ["quince" in request.text for request in server.requests] == [True, False, True, True, False]
    assert "Reply 2." in server.requests[3].text.partition("<earlier-")[2]


def test_a_panel_remembers_too(agents, server):
    run_cli("chat", *SEATS, "--strategy", "vote", stdin="my word is quince\nand?\nquit\n")
    assert ["quince" in request.text for request in server.requests] == [True] * 6


def test_a_bad_turn_does_not_end_the_chat_and_a_script_learns_the_worst(agents, server):
    server.respond = lambda request: status(401) if request.model == "critic" else "Fine."
    done = run_cli("chat", stdin="@nobody a\r\n/clera\r\n@critic b\r\n@scout c\r\n".encode("utf-16"))
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (3, "Fine.")
    assert "Did you mean '/clear'?" in done.stderr


def test_a_saved_edit_applies_to_the_next_line_of_a_pipe(agents, server):
    server.respond = lambda request: request.model
    command = [sys.executable, "-m", "ensemble", "chat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as chat:
        print("@scout a", file=chat.stdin, flush=True)
        assert chat.stdout.readline() == "scout\n"
        agents("scout", model="openai/beta")
        assert chat.communicate("@scout a\n")[0] == "beta\n"


@pytest.mark.skipif(os.name == "nt", reason="sends signals")
@pytest.mark.parametrize("by", ["SIGINT", "runs stop", "SIGTERM"])
def test_a_stop_ends_only_the_turn_unless_it_is_for_the_process(agents, server, monkeypatch, capsys, by):
    from ensemble.cli import chat

    def respond(request):
        if request.model == "critic":
            return "Still here."
        if by == "runs stop":
            with closing(Store()) as store:
                store.request_stop(store.find("last").id)
        else:
            os.kill(os.getpid(), signal.Signals[by])
        return HANG

    server.respond = respond
    monkeypatch.setattr("ensemble.cli.chat.prompt.typed_lines", lambda *_: iter(["@scout a", "@critic b"]))
    session = chat.ChatSession({"yes": False})
    session._interactive = True
    with pytest.raises(StoppedError) if by == "SIGTERM" else pytest.raises(SystemExit, match="0"):
        session.run()
    assert capsys.readouterr().out == ("" if by == "SIGTERM" else "Still here.\n")


async def test_the_history_is_bounded(agents, server):
    chat = Chat()
    server.respond = lambda request: "word " * 10_000
    for number in range(8):
        await chat.say(f"turn {number}", {})
    last = server.requests[-1].text
    assert len(last) < limits.HISTORY_CHARS + 10_000
    assert ("turn 0" in last, "turn 6" in last) == (False, True)


def test_the_menu_is_fuzzy_and_has_each_agents_colour(agents):
    agents("painter", "color: orange")
    assert list(offered("@Plan x -> @fctx")) == ["Fast Context"]
    assert offered("@pntr")["painter"].style == "fg:#f97316"
    assert list(offered("/fo")) == ["fork"]
    assert offered("mail me@") == offered("plain") == {}


async def test_a_small_window_gets_the_latest_whole_turns(agents, server, home):
    (home / "config.yaml").write_text("models: [openai/small]\nmodel_settings: {openai/small: {context_window: 8000}}")
    chat = Chat([(f"turn {number}", "word " * 500) for number in range(10)])
    await chat.say("and?", {})
    said = [message["content"] for message in server.requests[0].body["messages"] if message["role"] == "user"]
    assert said == ["turn 8", "turn 9", "and?"]


def test_agents_are_managed_without_leaving(agents, server):
    lines = [
        "/agents create poet --prompt 'Rhyme it.' -m openai/alpha",
        "/agents create",
        "/agents edit poet --description Verses",
        "/agents",
        "/agents show Fast Context",
        "@poet a",
        "/agents disable poet",
        "@poet b",
        "/agents shwo",
    ]
    done = run_cli("chat", stdin="\n".join(lines))
    assert ["Rhyme it." in request.text for request in server.requests] == [True]
    assert all(words in done.stdout for words in ("Verses", "fast-context.md", "Disabled poet"))
    assert all(words in done.stderr for words in ("Nothing was created", "poet is disabled", "/agents help"))


def test_a_background_agent_leaves_the_prompt_free_and_joins_the_conversation(agents, server, monkeypatch, capsys):
    from ensemble.cli import chat

    agents("slow", "background: true")
    free = threading.Event()
    server.respond = lambda request: "Late." if request.model == "slow" and free.wait(60) else "Quick."

    def typed(base, commands, background):
        yield from ("@slow a", "@scout b")
        free.set()
        background.wait()
        yield "and?"

    monkeypatch.setattr("ensemble.cli.chat.prompt.typed_lines", typed)
    session = chat.ChatSession({"yes": False})
    session._interactive = True
    with pytest.raises(SystemExit, match="0"):
        session.run()
    assert capsys.readouterr().out.split() == ["Quick.", "Late.", "Quick."]
    assert "Late." in server.requests[-1].text


def test_a_piped_chat_waits_for_its_background_runs_and_learns_of_a_stop(agents, server):
    server.respond = lambda request: HANG
    done = run_cli("chat", stdin="/background @scout a\n/stop\n")
    assert (done.exit_code, "scout did not finish" in done.stderr) == (3, True)
