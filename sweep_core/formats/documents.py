"""Reading small files that other programs wrote, with every way of failing turned into one line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from sweep_core.errors import InputError

MAX_DOCUMENT_BYTES = 64 * 2**20


def read_document(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    size_bytes = path.stat().st_size
    if not 0 < size_bytes <= MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{path}: it is {f'larger than {MAX_DOCUMENT_BYTES // 2**20} MB' if size_bytes else 'empty'}"
        )
    return path.read_bytes()


@contextmanager
def parsing(path: Path, kind: str, *parser_errors: type[Exception]) -> Iterator[None]:
    refusal = f"{path}: not a usable {kind}"
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        found = f", not {first['input']!r:.40}" if where else ""
        problem = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{refusal}: {where}{': ' if where else ''}{problem}{found}") from error
    except RecursionError as error:
        raise InputError(f"{refusal}: it is nested too deeply") from error
    except KeyError as error:
        raise InputError(f"{refusal}: {error} is missing or unknown") from error
    except (TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{refusal}: a value is of the wrong kind ({error})") from error
    except (ValueError, OverflowError, LookupError, *parser_errors) as error:  # type: ignore[misc]
        raise InputError(f"{refusal}: {error}") from error
