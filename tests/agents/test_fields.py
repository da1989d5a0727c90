import pytest
from rich.color import Color

from ensemble.tools.grants import ALL_TOOLS, READ_ONLY, Hook

UNNAMED = (*READ_ONLY, "skill", "mcp__*")
HOOKS = """hooks:
  PreToolUse:
    - matcher: "Edit|Bash"
      hooks:
        - {type: command, command: ./guard.sh, timeout: 5}
  SessionStart:
    - hooks: [{type: command, command: ./bye.sh}]"""


@pytest.mark.parametrize(
    ("tool", "header", "allowed"),
    [
        ("claude", "", ALL_TOOLS),
        ("claude", "tools:", ALL_TOOLS),
        ("claude", "tools: *", ALL_TOOLS),
        ("claude", "tools: []", ()),
        ("claude", "allowedTools: Read", ALL_TOOLS),
        (
            "claude",
            "tools: LS, MultiEdit, WebFetch, WebSearch, mcp__x__read",
            ("list", "edit", "web-fetch", "mcp__x__read"),
        ),
        ("claude", "tools: ['edit/editFiles', 'github/search']", ("edit",)),
        ("claude", "tools: Read, Bash(git:*), Write\ndisallowedTools: Bash, Write", ("read",)),
        ("claude", "tools: Read, Edit, Bash\npermissionMode: plan", ("read",)),
        ("claude", "tools: Read\npermissionMode: bypassPermissions", ("read",)),
        ("claude", "permissionMode: unheard-of", (*READ_ONLY, "skill")),
        ("claude", "tools:\n  write: false\n  edit: false\n  bash: false\n  webfetch: false", UNNAMED),
        ("augment", "tools: []", ALL_TOOLS),
        ("augment", "tools: view, grep-search, save-file", ("read", "grep", "write")),
        ("augment", "disabled_tools: [str-replace-editor, Write, launch_process, web-fetch]", UNNAMED),
        ("ensemble", "tools: []\ndisabled_tools: []", ALL_TOOLS),
        ("commandcode", "", ()),
        ("commandcode", "tools: read_file read_directory shell_command think", ("read", "list", "bash", "think")),
        ("commandcode", 'tools: "*"\npermissionMode: dont-ask', ALL_TOOLS),
        ("pi", "tools: none", ()),
        ("pi", "tools: all\ndeny-tools: edit, write, bash, fetch_content", UNNAMED),
        ("pi", "tools: find, ls, ext:x.mjs", ("glob", "list")),
        ("pi", "mode: advisory", (*READ_ONLY, "bash")),
        ("pi", "mode: executor\nwrite: true", (*READ_ONLY, "edit", "write", "bash")),
        ("pi", "tools: read, edit\nwrite: false", ("read",)),
    ],
)
def test_tools_follow_the_dialect(agent_with, tool, header, allowed):
    assert agent_with(header, tool).grant.allowed == allowed


@pytest.mark.parametrize(
    ("tool", "header", "field", "value"),
    [
        ("claude", "maxTurns: 5", "max_turns", 5),
        ("pi", "max_turns: '5'", "max_turns", 5),
        ("pi", "max_turns: 0", "max_turns", None),
        ("claude", "effort: High", "effort", "high"),
        ("commandcode", "reasoningEffort: low", "effort", "low"),
        ("pi", "thinking: off", "effort", "none"),
        ("claude", "", "replaces_host", True),
        ("augment", "", "replaces_host", False),
        ("augment", "replace_system_prompt: true", "replaces_host", True),
        ("pi", "prompt_mode: append", "replaces_host", False),
        ("pi", "systemPromptMode: append", "replaces_host", False),
        ("ensemble", "system-prompt: replace", "replaces_host", True),
        ("claude", "isolation: worktree", "isolated", True),
        ("claude", "background: true", "background", True),
        ("augment", "run_in_background: yes", "background", True),
        ("augment", "disable_rules: true", "rules", False),
        ("augment", "skills: [a]\ndisable_skills: true", "skills", ()),
        ("pi", "skills: a, b", "skills", ("a", "b")),
        ("pi", "output: research.md", "output", "text"),
        ("pi", "", "description", "The prompt."),
        ("claude", "output: Review\nstrategy: Vote", "strategy", "vote"),
        ("claude", "model: opus\nmodels: [a/b, 'ollama/c:7b']", "models", ("a/b", "ollama/c:7b")),
        ("claude", "model: opus\npanel: fast", "models", ()),
        ("claude", "color: #F0a", "color", "#ff00aa"),
        ("claude", "colour: metallic-blue", "color", "blue"),
        ("claude", "color: '[blink]'", "color", None),
    ],
)
def test_each_spelling_of_a_field_is_understood(agent_with, tool, header, field, value):
    assert getattr(agent_with(header, tool), field) == value


def test_a_scoped_denial_is_kept_beside_the_tool(agent_with):
    grant = agent_with("tools: Bash\ndisallowedTools: Bash(rm:*)").grant
    assert (grant.allowed, grant.denied) == (("bash",), ("bash(rm:*)",))


def test_what_a_file_cannot_have_is_listed(agent_with):
    unmet = "\n".join(agent_with(f"tools: Read, WebSearch\nmemory: user\nallowedTools: Read\n{HOOKS}").unmet)
    assert all(word in unmet for word in ("WebSearch", "memory", "rename it to `tools`", "SessionStart hooks"))


def test_a_key_that_a_stray_indent_hides_is_pointed_out(agent_with):
    assert "`tools` is indented" in agent_with("description: x\n  tools: Read").unmet[0]


def test_keys_that_mean_something_else_to_another_tool_do_not_break_a_file(agent_with):
    agent = agent_with("background: Ten years\nstrategy: Be bold\nmode:\n  a: b\nhooks: [lint]\nthinking: {on: 1}")
    assert (agent.background, agent.strategy, agent.effort, agent.grant.hooks) == (False, None, None, ())


def test_hooks_need_trust_which_lapses_when_the_file_changes(agent_with, project):
    assert agent_with(HOOKS).grant.hooks == ()
    assert agent_with(f"{HOOKS}\ntrusted: true").grant.hooks == ()
    project.trust([".claude/agents/probe.md"])
    assert agent_with(f"{HOOKS}\ntrusted: true").grant.hooks == (
        Hook("pre", "./guard.sh", ("edit", "bash"), 5, "Edit|Bash"),
    )
    assert agent_with(HOOKS).grant.hooks == ()


def test_the_users_own_hooks_need_no_trust(load, user_files):
    user_files({".claude/agents/mine.md": f"---\ndescription: not: yaml\n{HOOKS}\n---\n"})
    assert [hook.command for hook in load().find("mine").grant.hooks] == ["./guard.sh"]


def test_built_ins_get_all_they_ask_for_and_have_prompts_of_their_own(load):
    agents = load().available
    assert {"General", "Fast Context", "Plan", "Verifier", "Helper", "anti-slop", "rust-dev"} < {a.name for a in agents}
    assert len({agent.prompt for agent in agents}) == len(agents)
    assert [agent.name for agent in agents if agent.unmet or not Color.parse(agent.color)] == []
