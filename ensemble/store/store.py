"""The user's runs and cached answers, in one SQLite file that many processes share."""

import os
import secrets
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ensemble.common.project import Project, data_folder
from ensemble.errors import UsageError
from ensemble.limits import MB
from ensemble.store.database import Database
from ensemble.store.migrations import COPY_COSTS
from ensemble.store.run import Run, RunState

if TYPE_CHECKING:
    from ensemble.results import Result

POLL_SECONDS = 0.2
"""How often a run looks for a request to stop, and a waiting command for the run's end."""
_TRIMMED_SHARE = 0.8
# The time up to which entries must be deleted so that only the given share of all bytes is left.
_TRIM_CUTOFF = """
WITH entries (at, size) AS (
    SELECT used, length(CAST(key || answer AS BLOB)) FROM answers UNION ALL
    SELECT created, length(CAST(title || request || coalesce(result, '') AS BLOB)) FROM runs UNION ALL
    SELECT created, length(line) FROM logs JOIN runs ON id = run)
SELECT max(at) FROM (SELECT at, sum(size) OVER (ORDER BY at DESC) AS kept, sum(size) OVER () AS whole FROM entries)
WHERE kept > whole * ?
"""


def new_run_id() -> str:
    return secrets.token_hex(4)


class Store:
    """A failure of the file raises UsageError. If `warn` is given, it is told once instead, and work goes on."""

    def __init__(self, warn: Callable[[str], None] | None = None) -> None:
        self.path = data_folder() / "runs.db"
        self._database = Database(self.path, warn)
        self._execute = self._database.execute

    def close(self) -> None:
        self._database.close()

    def get_answer(self, key: str) -> str | None:
        rows = self._execute("SELECT answer FROM answers WHERE key = ?", key)
        if rows:
            self._execute("UPDATE answers SET used = ? WHERE key = ?", time.time(), key)
        return rows[0][0] if rows else None

    def put_answer(self, key: str, answer: str) -> None:
        self._execute("REPLACE INTO answers VALUES (?, ?, ?)", key, time.time(), answer, create=True)

    def count_answers(self) -> int:
        return sum(count for (count,) in self._execute("SELECT count(*) FROM answers"))

    def start(
        self, run_id: str, *, agent: str, title: str, folder: str, request: str, parent: str | None = None
    ) -> None:
        """Mark a run as running in this process. One that is stored already keeps its log and a request to stop."""
        self._execute(
            "INSERT INTO runs (id, created, agent, title, folder, parent, state, outcome, pid, request)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6, 'running', '', ?7, ?8) ON CONFLICT (id) DO UPDATE"
            " SET created = ?2, ended = NULL, agent = ?3, title = ?4, state = 'running', outcome = '', pid = ?7,"
            " request = ?8",
            *(run_id, time.time(), agent, title, _project(Path(folder)), parent, os.getpid(), request),
            create=True,
        )

    def set_request(self, run_id: str, request: str) -> None:
        self._execute("UPDATE runs SET request = ? WHERE id = ?", request, run_id)

    def hand_over(self, run_id: str, pid: int) -> None:
        """Record that the process `pid` takes over a run that this process started."""
        update = "UPDATE runs SET pid = ?, created = ? WHERE id = ? AND pid = ? AND state = 'running'"
        self._execute(update, pid, time.time(), run_id, os.getpid())

    def finish(self, run_id: str, state: RunState, outcome: str, result: str | None = None) -> None:
        if result:  # on its own, so that the run still ends where the disk has no room for its result
            self._execute("UPDATE runs SET result = ? WHERE id = ?", result, run_id)
            self._execute(f"{COPY_COSTS} AND id = ?", run_id)
        update = "UPDATE runs SET state = ?, outcome = ?, ended = ? WHERE id = ?"
        self._execute(update, state, outcome, time.time(), run_id)

    def request_stop(self, run_id: str) -> None:
        self._execute("UPDATE runs SET stopping = 1 WHERE id = ? AND state = 'running'", run_id)

    def withdraw_stop(self, run_id: str) -> None:
        self._execute("UPDATE runs SET stopping = 0 WHERE id = ?", run_id)

    def stop_requested(self, run_id: str) -> bool:
        return bool(self._execute("SELECT 1 FROM runs WHERE id = ? AND stopping", run_id))

    def log(self, run_id: str, line: str) -> None:
        self._execute("INSERT INTO logs SELECT id, ?, ? FROM runs WHERE id = ?", time.time(), line, run_id)

    def logs(self, run_id: str, skip: int = 0) -> list[tuple[float, str]]:
        return self._execute("SELECT at, line FROM logs WHERE run = ? ORDER BY rowid LIMIT -1 OFFSET ?", run_id, skip)

    def runs(self, limit: int = -1) -> list[Run]:
        """Newest first."""
        return self._select("ORDER BY created DESC LIMIT ?", limit)

    def children(self, run_id: str) -> list[Run]:
        return self._select("WHERE parent = ? ORDER BY created", run_id)

    def find(self, name: str, cwd: Path = Path()) -> Run:
        """Find a run by its id, the start of its id, or "last": the newest of the project at `cwd`, else of any."""
        wanted = name.strip().lower()
        if wanted == "last":
            found = self._select("ORDER BY folder = ? DESC, parent IS NULL DESC, created DESC LIMIT 1", _project(cwd))
        else:
            found = self._select("WHERE ?1 != '' AND instr(id, ?1) = 1 LIMIT 2", ascii(wanted)[1:-1])
        if not found and wanted == "last":
            raise UsageError("No run is stored yet. Start one with `ensemble review`, `plan` or `ask`.")
        if len(found) != 1:
            problem = "More than one run starts with" if found else "There is no run"
            raise UsageError(f"{problem} '{name}'. `ensemble runs list` shows the ids.")
        return found[0]

    def last_of_series(self, series: str) -> str:
        """The result of the latest review in a series that left a memory, as JSON. Empty if there is none."""
        rows = self._execute(
            "SELECT result FROM runs WHERE instr(request, ?) AND instr(result, '\"memory\":{')"
            " ORDER BY iif(json_valid(result), json_extract(result, '$.memory.made'), 0) DESC, ended DESC LIMIT 1",
            f'"series": "{series}"',
        )
        return str(rows[0][0]) if rows else ""

    def request(self, run: Run) -> str:
        return self._text(run, "request")

    def has_result(self, run: Run) -> bool:
        return bool(self._execute("SELECT 1 FROM runs WHERE id = ? AND result IS NOT NULL", run.id))

    def load(self, run: Run) -> "Result":
        from ensemble.results import parse_result

        if run.state == "running" or not (text := self._text(run, "result")):
            raise UsageError(run.why_no_result)
        try:
            return parse_result(text)
        except ValueError as error:
            raise UsageError(f"The result of run {run.id} is damaged. Try `ensemble runs resume {run.id}`.") from error

    def delete(self, run_ids: Iterable[str], *, answers: bool = False) -> None:
        for run_id in run_ids:
            self._execute("DELETE FROM runs WHERE id = ?", run_id)
        if answers:
            self._execute("DELETE FROM answers")
        self._database.shrink()

    def trim(self, megabytes: int, keep: str = "") -> None:
        """Drop the oldest runs and the answers unused for longest until the rest fits. Running runs and `keep` stay."""
        size = self._database.size()
        if size <= megabytes * MB:
            return
        overflow = self._execute(_TRIM_CUTOFF, _TRIMMED_SHARE * megabytes * MB / size)
        cutoff = overflow[0][0] if overflow else None
        self._execute("DELETE FROM answers WHERE used <= ?", cutoff)
        old = self._select("WHERE created <= ? AND id != ?", cutoff, keep)
        self.delete(run.id for run in old if run.state != "running")

    def _text(self, run: Run, column: str) -> str:
        rows = self._execute(f"SELECT {column} FROM runs WHERE id = ?", run.id)
        return str(rows[0][0] or "") if rows else ""

    def _rows(self, clause: str, *values: object) -> list[Run]:
        select = f"SELECT {', '.join(Run._fields)} FROM runs LEFT JOIN costs ON run = id {clause}"
        return [Run(*row) for row in self._execute(select, *values)]

    def _select(self, clause: str, *values: object) -> list[Run]:
        return [self._failed_if_dead(run) for run in self._rows(clause, *values)]

    def _failed_if_dead(self, run: Run) -> Run:
        if run.state != "running" or run.process_lives():
            return run
        # The process may have finished the run, or handed it over, since the row was read.
        now = next(iter(self._rows("WHERE id = ?", run.id)), run)
        return run._replace(state="failed", outcome="its process died") if now == run else self._failed_if_dead(now)


def load_result(name: str) -> "Result":
    """The result of the stored run that `Store.find` knows by this name."""
    with closing(Store()) as store:
        return store.load(store.find(name))


def _project(folder: Path) -> str:
    return str(Project.at(folder).root).encode(errors="replace").decode()
