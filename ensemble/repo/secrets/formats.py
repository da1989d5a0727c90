"""Finding secrets by their format: vendors' tokens and private keys."""

import base64
import re
from collections.abc import Iterator

from ensemble.repo.secrets.values import Secret, looks_generated, looks_random

# Checks that the prefix starts a word. It may also follow an escape such as \n.
_WORD_START = r"(?:(?<![A-Za-z0-9].{{{0}}})|(?<=\\[nrt].{{{0}}}))"
_VENDOR_FORMATS = [
    # Kind, literal prefix, the rest.
    ("aws key", "A", r"[KS]IA[A-Z0-9]{16}\b"),
    ("anthropic key", "sk-ant-", r"[\w-]{20,}+"),
    ("api key", "sk-", r"(?:(?:proj|or|svcacct|admin)-[\w-]{20,}+|(?:\w{1,12}-)?[A-Za-z0-9]{20}[\w-]*+)"),
    ("stripe key", "sk_", r"(?:live|test)_\w{16,}+"),
    ("stripe key", "rk_live_", r"\w{16,}+"),
    ("stripe key", "whsec_", r"\w{24,}+"),
    ("google key", "AIza", r"[\w-]{30,}+"),
    ("google token", "ya29.", r"[\w-]{30,}+"),
    ("google secret", "GOCSPX-", r"[\w-]{20,}+"),
    ("github token", "gh", r"[pousr]_[A-Za-z0-9]{30,}+"),
    ("github token", "github_pat_", r"\w{30,}+"),
    ("gitlab token", "glpat-", r"[\w-]{20,}+"),
    ("slack token", "xox", r"[abeprs]-[\w-]{10,}+"),
    ("slack webhook", "hooks.slack.com/services/", r"[\w/]{20,}+"),
    ("hugging face token", "hf_", r"[A-Za-z0-9]{30,}+"),
    ("groq key", "gsk_", r"[A-Za-z0-9]{30,}+"),
    ("xai key", "xai-", r"[A-Za-z0-9]{30,}+"),
    ("npm token", "npm_", r"[A-Za-z0-9]{30,}+"),
    ("pypi token", "pypi-Ag", r"[\w-]{40,}+"),
    ("sendgrid key", "SG.", r"[\w-]{20,30}+\.[\w-]{30,}+"),
    ("gitlab token", "gl", r"(?:rt|dt|ptt|cbt|soat)-[\w-]{20,}+"),
    ("slack token", "xapp-", r"\d-[\w-]{20,}+"),
    ("vault token", "hv", r"[sbr]\.[\w-]{24,}+"),
    ("digitalocean token", "do", r"[opr]_v1_\w{40,}+"),
    ("shopify token", "shp", r"(?:at|ca|pa|ss)_\w{30,}+"),
    ("docker token", "dckr_", r"[po]at_[\w-]{20,}+"),
    ("telegram token", "AA", r"(?<=\d{6}:AA)[\w-]{30,}+"),
    ("twilio key", "SK", r"[0-9a-f]{32}\b"),
    ("mailgun key", "key-", r"[0-9a-z]{32}\b"),
    ("databricks token", "dapi", r"[0-9a-f]{32}\b"),
    ("age key", "AGE-SECRET-KEY-", r"\w{50,}+"),
    ("password hash", "$", r"(?:2[aby]|apr1|[156y]|argon2i?d?)\$[\w./$=,+]{26,}+"),
    ("jwt", "eyJ", r"(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"),
]
_VENDORS = [
    (kind, prefix, re.compile(re.escape(prefix) + _WORD_START.format(len(prefix)) + rest, re.ASCII))
    for kind, prefix, rest in _VENDOR_FORMATS
]

KINDS = [kind for kind, _, _ in _VENDOR_FORMATS]

# Prefixes of other vendors. They also start ordinary names, so what follows must look generated.
_OTHER_PREFIXES = (
    "sk_ rk_ sbp_ sb_secret_ lin_api_ ntn_ secret_ pplx- r8_ nvapi- tvly- pcsk_ lsv2_ glsa_ glc_ sntrys_ sntryu_ PMAK- "
    "ATATT dp.pt. dp.st. pul- rubygems_ sq0atp- sq0csp- xkeysib- NRAK- pscale_tkn_ pscale_pw_ tskey- figd_ nfp_ re_ "
    "fo1_ fm2_ ops_ squ_ sqp_ sqa_ AKCp pat-na1- pat-eu1- atlasv1."
)
_OTHER_VENDORS = re.compile(rf"\b(?:{'|'.join(map(re.escape, _OTHER_PREFIXES.split()))})([\w-]{{24,}}+)(?!\()", re.A)

_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----((?:[^-]++|-(?!----))*+)")
# An escaped line end, or the sign of a diff, is no part of the data.
_KEY_DATA = re.compile(r"\\[nr]|^\+|([A-Za-z0-9+/=]{32,}+)(?!\()", re.MULTILINE)
_KEY_TAIL = re.compile(r"""(?:\n[ +-]?[ \t"']*+|\\n)([A-Za-z0-9/][A-Za-z0-9+/=]{3,31}+)(?:\\[nr]|[\s"'+])*+\Z""")
_ENCODED_PEM = re.compile(r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{42,}+=*+")


def tokens(text: str) -> Iterator[Secret]:
    for kind, prefix, pattern in _VENDORS:
        if prefix in text:
            yield from (Secret(*match.span(), kind) for match in pattern.finditer(text))
    yield from (Secret(*match.span(), "token") for match in _OTHER_VENDORS.finditer(text) if looks_generated(match[1]))


def private_keys(text: str) -> Iterator[Secret]:
    """Find the data of private keys. Code between a BEGIN and an END line stays readable."""
    for block in _KEY_BLOCK.finditer(text):
        rows = [row for row in _KEY_DATA.finditer(text, *block.span(1)) if row[1] and looks_random(row[1])]
        yield from (Secret(*row.span(), "private key") for row in rows)
        ended = rows and text.startswith(("-----END", "------END"), block.end())
        if ended and (tail := _KEY_TAIL.search(text, rows[-1].end(), min(block.end(), rows[-1].end() + 200))):
            yield Secret(*tail.span(1), "private key")
    for match in _ENCODED_PEM.finditer(text):
        if b"PRIVATE" in base64.b64decode(match[0][:56]):
            yield Secret(*match.span(), "private key")
