"""Reading a database's address, such as postgresql://user@host/db or sqlite:///loans.db."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from evenhand.errors import InputError, option
from evenhand.passwords import is_address, redacted

_ENGINES = {"postgresql": "postgres", "postgres": "postgres", "sqlite": "sqlite", "duckdb": "duckdb"}


@dataclass(frozen=True, repr=False)
class Address:
    """A database. Two are equal if they name the same one, whatever their tables."""

    engine: str
    """The name of its Ibis backend, and of the extra that brings it."""
    file: Path | None
    settings: Mapping[str, str]
    """For a server, libpq's keywords."""
    table: str | None = field(compare=False)
    text: str = field(compare=False)

    @classmethod
    def of(cls, text: str) -> "Address":
        """Check an address, without connecting."""
        text = text.strip()
        scheme, _, rest = text.partition("://")
        engine = _ENGINES.get(scheme.lower().partition("+")[0])
        if engine is None:
            raise InputError(
                f"Addresses that start with {scheme}:// are not read. Give a local file, or an address that starts "
                "with postgresql://, sqlite:// or duckdb://. In Python, you can also pass any table opened with Ibis."
            )
        place, _, query = rest.partition("?")
        pairs = [pair.partition("=") for pair in query.split("&") if pair]
        settings = {unquote(name): unquote(value) for name, _, value in pairs}
        table = settings.pop("table", None)
        if engine != "postgres":
            if settings or (not place.startswith("/") and "@" in place):
                raise InputError(f"The address of a file takes only a path and a table: {engine}:///PATH?table=NAME")
            return cls(engine, Path(unquote(place.removeprefix("/"))).expanduser().resolve(), {}, table, text)
        server = _server(place)
        # A password that was cut in the wrong place would send its pieces to some host, or to a name server.
        if server is None or "#" in place or any(not equals or "@" in name for name, equals, _ in pairs):
            raise InputError(
                f'The address "{redacted(text)}" cannot be read. Write it as postgresql://USER@HOST:PORT/DATABASE. '
                "Put the password in PGPASSWORD, or percent-encode it: %2F for /, %3F for ?, %23 for #, %26 for &."
            )
        return cls(engine, None, server | settings, table, text)

    def table_named(self, given: str | None) -> str | None:
        """The table that the address or the `table` option names."""
        if given and self.table and given != self.table:
            raise InputError(f"The address names another table than {option('table', given)}. Keep one of the two.")
        return given or self.table

    def __repr__(self) -> str:
        return redacted(self.text)


def _server(place: str) -> dict[str, str] | None:
    """The keywords in USER:PASSWORD@HOST:PORT/DATABASE, or None if it has another form."""
    authority, _, database = place.partition("/")
    login, _, host = authority.rpartition("@")
    user, _, password = login.partition(":")
    try:
        parts = urlsplit(f"//{host}")
        port = parts.port
    except ValueError:
        return None
    if "@" in database or "/" in database:
        return None
    found = {"user": user, "password": password, "host": parts.hostname, "port": port, "dbname": database}
    return {keyword: unquote(str(value)) for keyword, value in found.items() if value}


def address_in(data: object) -> Address | None:
    """The address that `data` is, or that it holds as the command line's list of one."""
    places = data if isinstance(data, list | tuple) else [data]
    if not any(map(is_address, places)):
        return None
    if len(places) > 1:
        raise InputError("An address cannot be read together with other inputs. Make a view of them in the database.")
    return Address.of(str(places[0]))


def local_file(place: object) -> object:
    """The file behind an input: a path itself, the file of an address, or None for a server."""
    if not is_address(place):
        return place
    return Address.of(str(place)).file if str(place).lstrip().lower().startswith(("sqlite", "duckdb")) else None
