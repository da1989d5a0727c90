import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.repo.secrets.markers import marker
from ensemble.repo.secrets.mask import environment_without_keys, mask, register_secret, withheld

# Built from parts, so that no scanner takes this file for a leak.
RANDOM = "q7Zk2Lm9Xw4Rt8Vb3Nc6Hy1Jd5Fg0Ps2Ae9Uo4Ki"
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
SECRETS = [
    ("id = {}", "AKIA" + RANDOM.upper()[:16], "aws key"),
    ("aws_secret_access_key = {}", RANDOM, "secret"),
    ("Client('{}')", "sk-ant-api03-" + RANDOM, "anthropic key"),
    ("Client('{}')", "sk-proj-" + RANDOM, "api key"),
    ("Client('{}')", "sk-" + RANDOM, "api key"),
    ("use {} here", "ghp_" + RANDOM, "github token"),
    ('"first\\n{}"', "ghp_" + RANDOM, "github token"),
    ("?q={}&x=1", "AIza" + RANDOM, "google key"),
    ("{}", "xoxb-1234-" + RANDOM, "slack token"),
    ("{}", "sk_live_" + RANDOM, "stripe key"),
    ("cookie {}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}", "jwt"),
    ("postgres://app:{}@db/main", "p@ss-word", "password"),
    ("redis://:{}@db", "hunter2", "password"),
    ("https://{}@example.com/a.git", RANDOM, "token"),
    ("Authorization: Bearer {}", RANDOM, "token"),
    ('{{"Authorization": "Basic {}"}}', "dXNlcjpwYXNzd29yZA==", "token"),
    ('password = "{}"', "hunter2", "password"),
    ('password = "{}"', "!Tr0ub4dor&3", "password"),
    ('PASSWORD = "{}"', "correct horse battery staple", "password"),
    ("config['dbPassword'] = '{}'", "swordfish", "password"),
    ('api_key: str = "{}"', "abc123def", "secret"),
    ('SECRET_KEY = "{}"', "django-insecure-8x{2(a$b)9#zq", "secret"),
    ('{{"client_secret": "{}"}}', "swordfish", "secret"),
    ('token := "{}"', RANDOM, "secret"),
    ('token = "{}"', "3f2b8c1e-9a4d-4e7f-b6a1-0c5d2e8f7a91", "secret"),
    ("export DB_PASSWORD={}", "swordfish", "password"),
    ("  password: {}", "hunter2", "password"),
    ("/v1?api_key={}&page=2", RANDOM, "secret"),
]
ORDINARY = [
    'password = request.form["password"]',
    "token = get_token()",
    'cache_key = "user_profile"',
    'cache_key = "user_profile_v2_2024"',
    "def login(password: str, token: Token | None = None):",
    "connect(password=password, api_key=settings.api_key, secret=secret2)",
    "password = hashed_password",
    "password = await prompt()",
    "const token = base64UrlSha256Digest;",
    "if password==other: pass",
    "API_KEY = load_key",
    "GROUP_API_KEY: Final = 15",
    "LICENSE_KEY: Your key from the portal",
    "api_key: os.environ/OPENAI_API_KEY",
    "dict(API_KEY=value)",
    'API_KEY = "OPENAI_API_KEY"',
    'PASSWORD = "password"',
    '"password": "Enter your password"',
    'print("Password:", name, "end")',
    'input("Password: "+name+"!")',
    'password = "${DB_PASSWORD}"',
    "token: ${{ secrets.GITHUB_TOKEN }}",
    'url = f"postgres://{user}:{password}@{host}"',
    "https://example.com:8080/a@b",
    'headers = {"Authorization": f"Bearer {token}"}',
    "Bearer authentication is used",
    "task-runner-with-a-very-long-name and sk-learn-style-estimators-everywhere",
    f'if line == "{BEGIN}":\n    parse(line)\n    return\n# {END}',
]


@pytest.mark.parametrize(("line", "secret", "kind"), SECRETS)
def test_a_secret_becomes_a_marker_that_names_its_kind(line, secret, kind):
    masked = line.format(marker(kind, secret))
    assert mask(line.format(secret)) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_code_is_left_alone(line):
    assert mask(line) == line


@pytest.mark.parametrize("sign", ["", "+", "-", " "])
def test_a_private_key_keeps_its_lines_and_diff_signs(sign):
    rows = [marker("private key", row) for row in (RANDOM * 2, RANDOM * 2, "Ab3d==")]
    block = "".join(f"{sign}{line}\n" for line in [BEGIN, RANDOM * 2, RANDOM * 2, "Ab3d==", END, "after"])
    assert mask(block) == "".join(f"{sign}{line}\n" for line in [BEGIN, *rows, END, "after"])


def test_a_private_key_in_json_or_without_its_end_is_masked():
    assert "Ab3d" not in mask(f'{{"private_key": "{BEGIN}\\n{RANDOM}\\nAb3d==\\n{END}\\n"}}')
    assert RANDOM not in mask(f"{BEGIN}\n{RANDOM}\n")


def test_code_cannot_hide_between_key_headers():
    assert "os.system(command)" in mask(f"# {BEGIN}\n# {RANDOM}\nos.system(command)\n# {END}")


PIECES = [line.format(secret) for line, secret, _ in SECRETS] + ORDINARY + [BEGIN, END, RANDOM, "key=", *"\n\r \"'=:@"]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["", " ", "\n"]))
def test_masking_keeps_lines_and_is_idempotent(pieces, glue):
    text = glue.join(pieces)
    assert mask(text).count("\n") == text.count("\n")
    assert mask(mask(text)) == mask(text)


def test_our_own_keys_are_masked_unless_they_look_like_ordinary_text(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "odd-shape-42")
    monkeypatch.setenv("OTHER_API_KEY", "ollama")
    monkeypatch.setenv("MAX_THINKING_TOKEN", "100000000")
    assert mask("odd-shape-42 ollama 100000000") == f"{marker('key', 'odd-shape-42')} ollama 100000000"


def test_children_get_no_keys(monkeypatch):
    monkeypatch.setattr("ensemble.repo.secrets.mask._registered", set())
    hidden = {"OPENAI_API_KEY": "x", "GH_TOKEN": "x", "ODD": "odd-value-17", "DATABASE_URL": "pg://a:hunter2@db"}
    kept = {"TOKENIZERS_PARALLELISM": "false", "KEYBOARD": "us", "GIT_CONFIG_KEY_0": "core.pager", "PWD": "/a/b1"}
    for name, value in (hidden | kept).items():
        monkeypatch.setenv(name, value)
    register_secret("odd-value-17")
    environment = environment_without_keys()
    assert not hidden.keys() & environment.keys()
    assert kept.items() <= environment.items() and "PATH" in environment
    assert mask("odd-value-17") == marker("key", "odd-value-17")


@pytest.mark.parametrize("path", [".env", "a/.env.local", ".ENV", ".envrc", "prod.env", "id_rsa", "tls/server.key"])
def test_key_files_are_withheld(path):
    assert withheld(path)


@pytest.mark.parametrize("path", [".env.example", ".env.local.sample", "id_rsa.pub", "env.py", ".env/a.py", "keys.ts"])
def test_examples_and_code_are_not_withheld(path):
    assert not withheld(path)
