"""Any server that speaks OpenAI's chat API."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import openai

from missdiag_core.answers import FAILED, TOO_LONG
from missdiag_core.errors import MissDiagError
from precompute.backends.base import Backend, Call, ModelInfo, Reply

_OVERFLOW = re.compile(r"context[ _](length|size|window)|maximum (model |context )?length|prompt is too long", re.I)
_NO_SYSTEM_ROLE = re.compile(r"system (role|message|prompt)|roles must alternate", re.I)


def _response_format(schema: str) -> Any:
    return {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": json.loads(schema)}}


class OpenAIBackend(Backend):
    """The client retries time-outs, 429 and 5xx with back-off, and honours Retry-After."""

    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise MissDiagError("OPENAI_API_KEY holds characters that a key cannot have.")
        self._client = openai.OpenAI(
            base_url=model.base_url, api_key=self._key or "none", timeout=model.timeout, max_retries=model.retries
        )
        self._system_role = True

    def __call__(self, calls: Sequence[Call]) -> list[Reply]:
        threads = ThreadPoolExecutor(self.model.concurrency)
        try:
            return list(threads.map(self._ask, calls))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _ask(self, call: Call) -> Reply:
        system_role = self._system_role
        messages = call.messages(system_role)
        prompt = "\n\n".join(f"[{message['role']}]\n{message['content']}" for message in messages)
        try:
            completion = self._client.chat.completions.create(
                model=self.model.name,
                messages=cast("Any", messages),
                temperature=0,
                max_tokens=call.max_tokens,
                stop=list(call.stop) or openai.omit,
                response_format=_response_format(call.schema) if call.schema else openai.omit,
            )
            choice, usage = completion.choices[0], completion.usage
            text = (choice.message.content or "").encode(errors="replace").decode()
            tokens = (int(usage.prompt_tokens or 0), int(usage.completion_tokens or 0)) if usage else (0, 0)
        except (openai.AuthenticationError, openai.PermissionDeniedError, openai.NotFoundError) as error:
            raise MissDiagError(
                f"{self.model.base_url} refuses {self.model.name!r}: {self._describe(error)}. "
                "Check the address, the model's name and OPENAI_API_KEY."
            ) from None
        except openai.APIError as error:
            about_prompt = getattr(error, "status_code", None) in (400, 413, 422, 500)
            if about_prompt and system_role and call.instructions and _NO_SYSTEM_ROLE.search(str(error)):
                self._system_role = False
                return self._ask(call)
            status = TOO_LONG if about_prompt and _OVERFLOW.search(str(error)) else FAILED
            return Reply(prompt, status=status, error=self._describe(error))
        except (AttributeError, IndexError, TypeError, ValueError):
            return Reply(prompt, status=FAILED, error="the server's response is not a chat completion")
        return Reply(prompt, call.before_stop(text), (), *tokens, cut_off=choice.finish_reason == "length")

    def _describe(self, error: Exception) -> str:
        """Some servers echo the key in their errors."""
        message = str(error).replace(self._key, "[key]") if self._key else str(error)
        return " ".join(message.split())[:300].rstrip(".")
