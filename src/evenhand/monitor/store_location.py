"""Where a store is: a file, or the address of a PostgreSQL database, which may hold a password."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from evenhand.errors import InputError
from evenhand.output import PathLike
from evenhand.passwords import is_address, redacted

VARIABLE = "EVENHAND_STORE"
_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?://", re.IGNORECASE)
# Taken for a path, any of these would put a password in the name of a new file, or in an error.
_MISTYPED = re.compile(r"://|\bpostgres(?:ql)?(?:\+\w+)?:|(?:^|[\s;])(?:password|dbname|host)\s*=|^[^/\\:]{2,}:.*@")


@dataclass(frozen=True, repr=False)
class StoreLocation:
    """A store, and the model in it that is meant. As text, it has no password."""

    given: str
    model: str = ""
    policy_sha256: str = ""
    """The hash of that model's policy, by which a store of format 1 knows it."""

    @classmethod
    def of(cls, store: PathLike | None) -> "StoreLocation":
        """Check a path or an address. Without one, the environment gives it."""
        if isinstance(store, StoreLocation):
            return store
        given = os.environ.get(VARIABLE, "") if store is None else os.fspath(store)
        if not given.strip():
            raise InputError(f"No store is named. Give a file or an address with --store, or set {VARIABLE}.")
        given = given.removeprefix("sqlite:///")
        if _POSTGRES.match(given.strip()):
            return cls(_postgres_address(given.strip()))
        if _MISTYPED.search(given):
            raise InputError(f"The store must be the path of a SQLite file, or text of the form {_FORM}.")
        return cls(given)

    def for_model(self, model: str, policy_sha256: str = "") -> "StoreLocation":
        """The same store, with one of its models meant."""
        return StoreLocation(self.given, model, policy_sha256)

    @property
    def file(self) -> Path | None:
        """The local file that holds the store, if one does. No output may be written over it."""
        return None if is_address(self.given) else Path(self.given).resolve()

    def __str__(self) -> str:
        return redacted(self.given)

    def __fspath__(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<store {str(self)!r}>"


def _postgres_address(address: str) -> str:
    """The address as libpq takes it. One that it would misread is refused, or it would look up a password as a host."""
    rest = _POSTGRES.sub("", address, count=1)
    user_part, _, _ = rest.rpartition("@")
    if "@" in user_part or "/" in user_part:
        raise InputError(
            "The store's address has an @ or a / inside a user name, password or setting. Write @ as %40, / as %2F "
            "and % as %25, or give the password in PGPASSWORD."
        )
    return f"postgresql://{rest}"
