"""Messages for the user that are not results. The command line shows them on standard error."""

import logging

LOGGER = logging.getLogger("missdiag")


def notify(message: str) -> None:
    LOGGER.warning("%s", message)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
