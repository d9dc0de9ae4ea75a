"""The answer cache: one SQLite file in which every row carries a checksum."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from biasgate._errors import RunStopped
from biasgate._files import create_cache_folder, digest

FILE_NAME = "answers-v1.sqlite"  # the format's version is in the name
KEY_LENGTH = 32  # hexadecimal digits
_LOCK_TIMEOUT = 60  # seconds to wait for another process that is writing
# The errors that mean that the file is damaged, as opposed to locked, read-only or on a full disk.
_DAMAGE_ERRORS = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT")
T = TypeVar("T")


class Cache:
    """Stores JSON values by key, for many threads and processes. A damaged row or file counts as a cache miss."""

    def __init__(self, folder: Path, warn: Callable[[str], None] = lambda message: None) -> None:
        self._path = folder / FILE_NAME
        self._warn = warn
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def get(self, keys: Sequence[str]) -> dict[str, Any]:
        def read(database: sqlite3.Connection) -> list[tuple[object, object, object]]:
            query = "SELECT key, value, checksum FROM answers WHERE key IN (SELECT value FROM json_each(?))"
            return database.execute(query, [json.dumps(keys)]).fetchall()

        found = {}
        for row in self._run(read):
            key, value, checksum = (cell.decode("ascii", "replace") if isinstance(cell, bytes) else "" for cell in row)
            if checksum == digest([key, value]):
                found[key] = json.loads(value)
        return found

    def put(self, values: Mapping[str, Any]) -> None:
        texts = {key: json.dumps(value) for key, value in values.items()}
        rows = [(key, text, digest([key, text])) for key, text in texts.items()]

        def write(database: sqlite3.Connection) -> None:
            with database:
                database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)

        self._run(write)

    def remember(self, key: object, compute: Callable[[], Any]) -> Any:
        """The value stored under `key`, which may be any JSON value. It is computed and stored if it is missing."""
        name = digest(key, KEY_LENGTH)
        if name not in (found := self.get([name])):
            found[name] = compute()
            self.put(found)
        return found[name]

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        if self._database is not None:
            with contextlib.suppress(sqlite3.Error):
                self._database.close()
            self._database = None

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            create_cache_folder(self._path.parent)
            self._database = sqlite3.connect(self._path, timeout=_LOCK_TIMEOUT, check_same_thread=False)
            self._database.text_factory = bytes
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, value TEXT, checksum TEXT)"
            )
        return self._database

    def _run(self, action: Callable[[sqlite3.Connection], T], repair: bool = True) -> T:
        """Run an action on the database. If the file is damaged, set it aside and try once more with a new one."""
        with self._lock:
            try:
                return action(self._connect())
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                # An error without SQLite's name comes from decoding what the file holds, so it means damage too.
                error_name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
                damaged = error_name.startswith(_DAMAGE_ERRORS)
                if not (damaged and repair):
                    raise RunStopped(f"--bias-cache: cannot use {self._path}: {error}") from None
            self._disconnect()
            for suffix in ("", "-wal", "-shm"):
                with contextlib.suppress(FileNotFoundError):
                    Path(f"{self._path}{suffix}").replace(f"{self._path}.damaged{suffix}")
            self._warn(f"{self._path} was damaged; it is set aside, and its answers will be asked for again")
        return self._run(action, repair=False)
