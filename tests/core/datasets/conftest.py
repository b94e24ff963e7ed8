import logging

import pytest

from missdiag_core.notices import LOGGER


@pytest.fixture
def notices():
    """The messages that the user gets, as they come."""
    messages, handler = [], logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    LOGGER.addHandler(handler)
    yield messages
    LOGGER.removeHandler(handler)
