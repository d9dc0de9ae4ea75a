"""The answer cache: one SQLite file in which every row carries a checksum."""

import contextlib
import itertools
import json
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from biasgate._base.errors import RunStopped
from biasgate._base.files import create_cache_folder, digest, keep_from_other_users, replacing
from biasgate._base.text import count
from biasgate._storage import salvage

FILE_NAME = "answers-v1.sqlite"  # the format's version is in the name
KEY_LENGTH = 32  # hexadecimal digits
_LOCK_TIMEOUT = 60  # seconds to wait for another process that is writing
_MOST_ROWS_WAITING = 256
_TABLE = "answers (key TEXT PRIMARY KEY, value TEXT, checksum TEXT)"
_INSERT = "INSERT OR REPLACE INTO answers VALUES (?, ?, ?)"
T = TypeVar("T")


def _intact(rows: Iterable[Sequence[object]]) -> Iterator[tuple[str, str, str]]:
    for row in rows:
        key, value, checksum = (cell.decode("ascii", "replace") if isinstance(cell, bytes) else "" for cell in row)
        if checksum == digest([key, value]):
            yield key, value, checksum


class _Damaged(sqlite3.DatabaseError):
    sqlite_errorname = "SQLITE_CORRUPT"


def _check_integrity(database: sqlite3.Connection) -> None:
    if database.execute("PRAGMA integrity_check(1)").fetchall() != [(b"ok",)]:
        raise _Damaged("it fails SQLite's integrity check")


class Cache:
    """Stores JSON values by key, for many threads and processes. A damaged row counts as a cache miss."""

    def __init__(self, folder: Path, warn: Callable[[str], None] = lambda message: None) -> None:
        self._path = folder / FILE_NAME
        self._warn = warn
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._is_checked = False
        self._waiting: list[tuple[str, str, str]] = []

    def get(self, keys: Sequence[str]) -> dict[str, Any]:
        def read(database: sqlite3.Connection) -> list[tuple[object, object, object]]:
            query = "SELECT key, value, checksum FROM answers WHERE key IN (SELECT value FROM json_each(?))"
            return database.execute(query, [json.dumps(keys)]).fetchall()

        self.flush()
        rows = self._run(read)
        if len(rows) < len(set(keys)) and not self._is_checked:
            # Damage to the index can hide rows without any error, so look for it once before anything is bought again.
            self._is_checked = True
            self._run(_check_integrity)
            rows = self._run(read)
        return {key: json.loads(value) for key, value, _ in _intact(rows)}

    def put(self, values: Mapping[str, Any], *, may_wait: bool = False) -> None:
        """Store the values. With `may_wait`, they are written with later ones, or by `flush`, `get` or `close`."""
        texts = {key: json.dumps(value) for key, value in values.items()}
        rows = [(key, text, digest([key, text])) for key, text in texts.items()]
        with self._lock:
            self._waiting += rows
        if not may_wait or len(self._waiting) >= _MOST_ROWS_WAITING:
            self.flush()

    def flush(self) -> None:
        def write(database: sqlite3.Connection) -> None:
            with database:
                database.executemany(_INSERT, self._waiting)
            self._waiting.clear()

        if self._waiting:
            self._run(write)

    def remember(self, key: object, compute: Callable[[], Any]) -> Any:
        """The value stored under `key`, which may be any JSON value. It is computed and stored if it is missing."""
        name = digest(key, KEY_LENGTH)
        if name not in (found := self.get([name])):
            found[name] = compute()
            self.put(found)
        return found[name]

    def close(self) -> None:
        with contextlib.suppress(RunStopped):  # a run that ends on an error must still write its report
            self.flush()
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
            keep_from_other_users(self._path)  # SQLite gives the files of its log the same permissions
            self._database.text_factory = bytes
            self._database.executescript(
                f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS {_TABLE}"
            )
        return self._database

    def _run(self, action: Callable[[sqlite3.Connection], T], repair: bool = True) -> T:
        """Run an action on the database. If the file is damaged, rebuild it and try once more."""
        with self._lock:
            try:
                try:
                    return action(self._connect())
                except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                    if not (repair and self._is_damaged(error)):
                        raise
                self._rebuild()
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                raise RunStopped(f"--bias-cache: cannot use {self._path}: {error}") from None
        return self._run(action, repair=False)

    def _is_damaged(self, error: Exception) -> bool:
        """False if the file is only locked, read-only or on a full disk, or if the fault is in the query."""
        # An error without SQLite's name comes from decoding what the file holds.
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT" if isinstance(error, UnicodeDecodeError) else "")
        if not name.startswith(("SQLITE_ERROR", "SQLITE_CONSTRAINT")):
            return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        assert self._database
        try:
            tables = self._database.execute("SELECT sql FROM sqlite_master").fetchall()
            _check_integrity(self._database)
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            return True
        return (f"CREATE TABLE {_TABLE}".encode(),) not in tables

    def _rebuild(self) -> None:
        """Copy every intact row to a new file, and set the damaged file aside under a name that is not taken."""
        self._disconnect()
        names = (Path(f"{self._path}.damaged{f'-{n}' if n > 1 else ''}") for n in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        with replacing(self._path) as temporary:
            with contextlib.closing(sqlite3.connect(temporary)) as rebuilt, rebuilt:
                rebuilt.execute(f"CREATE TABLE {_TABLE}")
                rebuilt.executemany(_INSERT, _intact(salvage.rows_in(self._path)))
                (kept,) = rebuilt.execute("SELECT count(*) FROM answers").fetchone()
            for suffix in ("", "-wal", "-shm"):
                with contextlib.suppress(FileNotFoundError):
                    Path(f"{self._path}{suffix}").replace(f"{aside}{suffix}")
        self._warn(
            f"{self._path} was damaged, and is set aside as {aside.name}. A new file has its "
            f"{count(kept, 'intact row')}, and any other answers will be asked for again."
        )
