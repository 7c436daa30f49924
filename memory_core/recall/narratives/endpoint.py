"""An OpenAI-compatible chat endpoint."""

import ipaddress
import os
import re
import time

import httpx2
from pydantic import BaseModel, Field, ValidationError

from memory_core.base.errors import MemcoreError
from memory_core.base.settings import Narrator
from memory_core.recall.narratives.provider import Answer, Unanswered, excerpt, timed_out
from memory_core.recall.narratives.reply import Reply

_MAX_BYTES = 1 << 20
_USUAL_WAIT, _LONGEST_WAIT = 2, 60
_OLLAMA_CLOUD = re.compile(r"[-:]cloud\b", re.IGNORECASE)


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


def _is_loopback(host: str) -> bool:
    """Names are not resolved, since their address could change before the request is made."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _chat_url(base_url: str) -> httpx2.URL:
    """Read by the parser that will make the request, so that the check and the request mean the same host."""
    try:
        url = httpx2.URL(base_url)
        if url.scheme in ("http", "https") and url.host and not url.userinfo and (url.port or 0) in range(65536):
            return url.copy_with(path=url.path.rstrip("/") + "/chat/completions")
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise MemcoreError(
        "The base URL must look like http://localhost:11434/v1, with no user or password. "
        "For a key, name its variable in narrator.api_key_env."
    )


class Endpoint:
    def __init__(self, config: Narrator) -> None:
        if not config.model:
            raise MemcoreError("No model is chosen. Pass --model, or set `model` under [narrator] in config.toml.")
        self._config, self._url, self.model = config, _chat_url(config.base_url), config.model
        self._loopback, self._host = _is_loopback(self._url.host), self._url.netloc.decode()
        relayed = self._loopback and bool(_OLLAMA_CLOUD.search(self.model))
        self.is_local = self._loopback and not relayed
        self.destination = f"{self.model} at {self._host}"
        if relayed:
            self.destination += ", which Ollama runs in its cloud"
        self._options: dict[str, object] = {
            "max_tokens": config.max_output_tokens,
            "temperature": 0.2,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "narrative", "schema": Reply.model_json_schema()},
            },
        }

    def ask(self, prompt: str) -> Answer:
        response, body = self._post(prompt)
        if response.status_code in (400, 422) and self._options:
            self._options = {}  # Some endpoints refuse one of these options, so try without them.
            response, body = self._post(prompt)
        if not response.is_success:
            raise self._refusal(response, body)
        try:
            choice = _Completion.model_validate_json(body).choices[0]
        except ValidationError as error:
            raise Unanswered(f"{self._host} sent no chat completion. Check the base URL; most end in /v1.") from error
        return Answer(choice.message.content or "", self.model, cut_off=choice.finish_reason == "length")

    def _key(self) -> str:
        name = self._config.api_key_env
        key = os.environ.get(name, "").strip() if name else ""
        if name and not re.fullmatch("[!-~]+", key):
            raise MemcoreError(
                "The variable named by narrator.api_key_env holds no key. Set it, or remove the setting."
            )
        return key

    def _post(self, prompt: str) -> tuple[httpx2.Response, bytes]:
        request = {"model": self.model, "messages": [{"role": "user", "content": prompt}], **self._options}
        headers = {"Authorization": f"Bearer {key}"} if (key := self._key()) else {}
        timeout, body = self._config.timeout, b""
        deadline = time.monotonic() + timeout
        try:
            # A proxy or a redirect would take the text somewhere that the user did not agree to.
            with (
                httpx2.Client(trust_env=not self._loopback, follow_redirects=False, timeout=timeout) as client,
                client.stream("POST", self._url, json=request, headers=headers) as response,
            ):
                for chunk in response.iter_bytes():
                    if len(body := body + chunk) > _MAX_BYTES:
                        raise Unanswered(f"{self._host} sent over 1 MB, too much for a narrative. Check the base URL.")
                    if time.monotonic() > deadline:
                        raise timed_out(self._host, timeout)
                return response, body
        except httpx2.TimeoutException as error:
            raise timed_out(self._host, timeout) from error
        except httpx2.HTTPError as error:
            raise Unanswered(
                f"The connection to {self._host} failed: {excerpt(str(error))}. Start the server, or correct the base URL.",
                wait=None if isinstance(error, httpx2.ConnectError) else 0,
            ) from error

    def _refusal(self, response: httpx2.Response, body: bytes) -> Unanswered:
        status, text = response.status_code, body.decode(errors="replace")
        said = f"{self._host} answered {status} ({excerpt(text.replace(key, '…') if (key := self._key()) else text)})."
        if status in (408, 429) or status >= 500:
            asked = response.headers.get("Retry-After", "")
            wait = float(asked) if asked.isdecimal() else _USUAL_WAIT
            return Unanswered(f"{said} Try again later.", wait if wait <= _LONGEST_WAIT else None)
        if status < 400:
            return Unanswered(f"{said} Redirects are not followed: give the final address as the base URL.")
        return Unanswered(f"{said} Check the base URL, the model and the key, or lower narrator.max_input_tokens.")
