"""Opens the SQLite file behind the store, shares it among processes, and reports its failures."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ensemble.errors import UsageError
from ensemble.store.migrations import COSTS_TABLE, FORMAT_VERSION, migrate

# The long columns come last, so that a listing never reads them.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id TEXT PRIMARY KEY, created REAL NOT NULL, ended REAL, agent TEXT NOT NULL, title TEXT NOT NULL,
    folder TEXT NOT NULL, parent TEXT, state TEXT NOT NULL, outcome TEXT NOT NULL, pid INTEGER NOT NULL,
    stopping INTEGER NOT NULL DEFAULT 0, request TEXT NOT NULL, result TEXT);
CREATE TABLE IF NOT EXISTS logs (
    run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, at REAL NOT NULL, line TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS logs_by_run ON logs (run);
CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, used REAL NOT NULL, answer TEXT NOT NULL);
{COSTS_TABLE};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_SESSION = "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
BUSY_SECONDS = 20.0


class Database:
    """A failure of the file raises UsageError. If `warn` is given, it is told once instead, and work goes on."""

    def __init__(self, path: Path, warn: Callable[[str], None] | None) -> None:
        self.path = path
        self._warn = warn
        self._warned = False
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def execute(self, statement: str, *values: object, create: bool = False) -> list[Any]:
        """Without `create`, a missing file counts as empty and stays missing."""
        with self._reporting():
            if create or self._connection or self.path.exists():
                return self._connect().execute(statement, values).fetchall()
        return []

    def size(self) -> int:
        rows = self.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return int(rows[0][0]) if rows else 0

    def shrink(self) -> None:
        """Free the disk space that deleted rows took."""
        if self._connection:
            with self._reporting():
                self._connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            problem = f"The run store {self.path} cannot be used: {error}. {_advice(error)}"
            if self._warn is None:
                raise UsageError(problem) from error
            if not self._warned:
                self._warned = True
                self.close()  # the next connection does not wait for a lock again
                self._warn(f"{problem} This run goes on, but may not be saved.")

    def _connect(self) -> sqlite3.Connection:
        if self._connection:
            return self._connection
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # SQLite gives its side files the same mode
        timeout = 0.1 if self._warned else BUSY_SECONDS
        # Even to read, SQLite makes side files, unless it is told that the file cannot change.
        read_only = not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists()
        uri = self.path.absolute().as_uri() + ("?immutable=1" if read_only else "")
        with ExitStack() as on_failure:
            connection = _open(uri, timeout)
            on_failure.callback(connection.close)
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise sqlite3.NotSupportedError(f"it has the newer format {version}")
            connection.executescript(_SESSION)
            if version == 0:
                _create_tables(connection, timeout)
            elif version < FORMAT_VERSION:
                connection = _migrated(connection)
            on_failure.pop_all()
        self._connection = connection
        return connection


def _open(uri: str, timeout: float = 0) -> sqlite3.Connection:
    return sqlite3.connect(uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True)


def _migrated(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Migrate the file. If it cannot be written, return a migrated, read-only copy in memory."""
    try:
        migrate(connection)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_FULL")):
            raise
        connection.backup(copy := _open(":memory:"))
        connection.close()
        migrate(copy)
        copy.execute("PRAGMA query_only = ON")
        return copy
    return connection


def _create_tables(connection: sqlite3.Connection, timeout: float) -> None:
    """Switching a new file to WAL fails at once, rather than waiting, while another process does the same."""
    from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

    locked = retry_if_exception(lambda error: "locked" in str(error))
    retrying = Retrying(retry=locked, wait=wait_random(0.01, 0.1), stop=stop_after_delay(timeout), reraise=True)
    retrying(connection.executescript, _SCHEMA)


def _advice(error: Exception) -> str:
    if isinstance(error, sqlite3.NotSupportedError):
        return "Upgrade Ensemble."
    if type(error) is sqlite3.DatabaseError or "no such" in str(error):
        return "It is damaged: move it away, and a new one is made."
    if "locked" in str(error):
        return "Close the program that holds it."
    return "Free some disk space, or set ENSEMBLE_HOME to a writable folder."
