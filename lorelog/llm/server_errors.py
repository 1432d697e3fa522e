"""Names the cause of an error from a model's server. Each server has its own words for it."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from lorelog.embedding.errors import NO_SUCH_MODEL
from lorelog.llm.provider import ModelFailure, failure_for_status

FILTERED = re.compile(
    r"content.?(filter|management policy|policy)|invalid_prompt|prohibited_content"
    r"|content exists risk|flagged_input|(was|been) flagged|cyber_policy",
    re.IGNORECASE,
)
TOO_LONG = re.compile(
    r"context.{0,12}(length|size|window)|exceed_context|too many tokens|maximum model length"
    r"|(prompt|input) (is )?too long|input token count|maximum prompt length|string_above_max",
    re.IGNORECASE,
)
BAD_KEY = re.compile(
    r"(invalid|incorrect|a valid).api.?key|api.?key.(not valid|invalid|expired)", re.IGNORECASE
)
_NO_SCHEMA = re.compile(
    r"(response.format|json.schema).{0,80}(unavailable|not supported|unsupported)"
    r"|not support.{0,40}(response.format|json.schema)",
    re.IGNORECASE,
)


def failure_of(status: int, body: bytes, retry_after: str = "") -> ModelFailure:
    """Classify a server's error response. The body may quote the request, so none of it is kept."""
    said = body.decode(errors="replace")
    if 300 <= status < 400:
        return ModelFailure(
            "provider_unusable", "The server redirects, and that is never followed."
        )
    if status in (400, 403) and FILTERED.search(said):
        return ModelFailure("refused", "The server's content filter blocked the request.")
    if status in (400, 422, 500) and TOO_LONG.search(said):
        return ModelFailure("input_too_large", "The request is too long for the model.")
    if status == 401 or (status == 400 and BAD_KEY.search(said)):
        return ModelFailure(
            "logged_out", "The server wants an API key, or does not accept this one."
        )
    if status in (400, 403, 404, 422) and NO_SUCH_MODEL.search(said):
        return ModelFailure("model_not_found", "The server does not have the model that is set.")
    if status in (400, 422) and _NO_SCHEMA.search(said):
        return ModelFailure(
            "provider_unusable",
            "The server takes no JSON schema as `response_format`. Give "
            '`"response_format": {"type": "json_object"}` in `provider.openai.parameters`.',
        )
    if status == 429 and "request too large" in said.lower():
        return ModelFailure(
            "input_too_large", "The request is more than the account may send at once."
        )
    if status == 402 or (status == 429 and "insufficient_quota" in said):
        return ModelFailure("logged_out", "The account has no credit left.")
    if status == 404 or "Unexpected endpoint" in said:
        return ModelFailure(
            "provider_unusable",
            "The server has no `/chat/completions` under `base_url`, which often ends in `/v1`.",
        )
    retry_at = _time_in(retry_after)
    return failure_for_status(
        429 if status == 503 and retry_at else status, "The request", retry_at
    )


def _time_in(retry_after: str) -> float | None:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after.strip()):
        return time.time() + float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp()
    return None
