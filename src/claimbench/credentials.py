"""Find credentials in a text, so that none reaches the terminal or a file."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

MASK = "***"
_SECRET_NAME = re.compile(
    r"(^|[_-])(password|passwd|passphrase|secret|credentials?|authorization|auth|cookies?|apikey|key|signature|sig)$"
    r"|^token$|(hf|hub|auth|access|api|bearer|session|refresh|security|private)[_-]?token$",
    re.IGNORECASE,
)
_SECRET_VARIABLE = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|KEY|CREDENTIALS?)$", re.IGNORECASE)
_USER_IN_URL = re.compile(r"(?<=://)[^\s/'\"]+(?=@)|(?<=://)[^\s/:'\"]+:(?!\d+\b)[^\s'\"@]+(?=@)")
_QUERY_FIELD = re.compile(r"([?&]([\w-]+)=)[^\s&'\")]+")
_TOKEN = re.compile(r"\bhf_[A-Za-z0-9]{30,}|(?<=\bBearer )[\w.~+/=-]{8,}")
_SHORTEST = 8  # characters of a secret that is known only by its value: a shorter one may well be an ordinary word


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def has_credential(text: str) -> bool:
    """Whether the text has a password in an address or an access token, or is one of the environment's secrets."""
    return _masked_by_form(text) != text or text in _of_environment()


def masked(text: str) -> str:
    text = _masked_by_form(text)
    for secret in sorted(_of_environment(), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def masked_data(data: Any) -> Any:
    """Mask the credentials in anything that JSON can hold."""
    if isinstance(data, dict):
        return {key: MASK if is_secret_name(key) and each else masked_data(each) for key, each in data.items()}
    if isinstance(data, list):
        return list(map(masked_data, data))
    if isinstance(data, str):
        return MASK if data in _of_environment() else _masked_by_form(data)
    return data


@contextmanager
def masked_logs() -> Iterator[None]:
    """Mask what is logged inside the block. HTTP clients log whole addresses when they try again."""
    create = logging.getLogRecordFactory()

    def create_masked(*args: Any, **options: Any) -> logging.LogRecord:
        record = create(*args, **options)
        record.msg, record.args = masked(record.getMessage()), None
        return record

    logging.setLogRecordFactory(create_masked)
    try:
        yield
    finally:
        logging.setLogRecordFactory(create)


def _masked_by_form(text: str) -> str:
    text = _QUERY_FIELD.sub(lambda field: field[1] + MASK if is_secret_name(field[2]) else field[0], text)
    return _TOKEN.sub(MASK, _USER_IN_URL.sub(MASK, text))


def _of_environment() -> set[str]:
    found = {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    passwords = {user.partition(":")[2] for value in os.environ.values() for user in _USER_IN_URL.findall(value)}
    return {each for each in (*found, *passwords, *map(unquote, passwords)) if len(each) >= _SHORTEST}
