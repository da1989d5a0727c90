"""The steps that bring a store of an older format up to date. To change the format, add a step to MIGRATIONS."""

import json
import sqlite3
from contextlib import suppress
from typing import Any

# Not a column of `runs`: an added one comes after the long results, which a listing would then have to read.
COSTS_TABLE = "CREATE TABLE IF NOT EXISTS costs (run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, cost REAL)"
COPY_COSTS = "REPLACE INTO costs SELECT id, json_extract(result, '$.usage.cost') FROM runs WHERE json_valid(result)"


def _to_format_2(connection: sqlite3.Connection) -> None:
    _mark_users_choices(connection)
    connection.execute(COSTS_TABLE)
    connection.execute(COPY_COSTS)


def _mark_users_choices(connection: sqlite3.Connection) -> None:
    """Format 1 told a user's choice in a plan only by the words of its reason. Format 2 has `by_user`."""
    reason = "Chosen by the user."

    def marked(fields: dict[str, Any]) -> dict[str, Any]:
        return fields | {"by_user": True} if "options" in fields and fields.get("reason") == reason else fields

    for run_id, text in connection.execute("SELECT id, result FROM runs WHERE instr(result, ?)", [reason]).fetchall():
        with suppress(ValueError):  # a damaged result must not keep the other runs from opening
            result = json.dumps(json.loads(text, object_hook=marked))
            connection.execute("UPDATE runs SET result = ? WHERE id = ?", [result, run_id])


MIGRATIONS = [_to_format_2]
"""The first leads from format 1 to 2, the next from 2 to 3, and so on."""
FORMAT_VERSION = len(MIGRATIONS) + 1


def migrate(connection: sqlite3.Connection) -> None:
    """Apply all missing steps, or none if one fails."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Read under the lock, since another process may just have migrated the file.
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        for reached, step in enumerate(MIGRATIONS[version - 1 :], version + 1):
            step(connection)
            connection.execute(f"PRAGMA user_version = {reached}")
