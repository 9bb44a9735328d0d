"""How servers word their errors. No API has codes for these that its imitators also send."""

import re

OVERFLOW = re.compile(
    r"(prompt|input|message|conversation)s? (is |are )?too (long|large)|too many (input )?tokens"
    r"|(exceed|greater than|larger than|longer than).{0,50}(context|model('s)? (token limit|len))"
    r"|context[_ ](length|window|size).{0,20}exceed|exceed_context_size|no user query found"
    r"|max(imum)? (allowed )?(context|model|prompt|input) length|input token count.{0,30}exceeds"
    r"|reduce the length of the (messages|prompt)",
    re.IGNORECASE,
)
WINDOW = re.compile(
    r"(?:> |n_ctx\W+|(?:length|size|allowed|limit)(?: is| of(?: only)?)?[ :(]+)(\d[\d,]{3,})",
    re.IGNORECASE,
)
RATE = re.compile(r"rate.?limit|per (min|day)|\bTPM\b", re.IGNORECASE)
UNPAID = re.compile(
    "credit.balance|reached your .{0,40}usage limits|insufficient[_ ](quota|balance|credits)"
    "|spend_limit_exceeded|billing_not_active|key limit exceeded|budget has been exceeded",
    re.IGNORECASE,
)
BAD_KEY = re.compile("invalid_api_key|API_KEY_INVALID|API key not valid|pass a valid API key")
NO_MODEL = re.compile("model_not_(found|supported)|model_decommissioned|not a valid model ID")
NO_TOOLS = re.compile(
    r"not support (tools|tool (use|call)|function call)|that support tool use"
    r"|--enable-auto-tool-choice|requires --jinja"
)
THINKING = re.compile("thinking|reasoning|signature|encrypted|bound to a", re.IGNORECASE)
NO_MEMORY = re.compile("requires more system memory")
MODERATED = re.compile("requires moderation|input was flagged")
MANY_IMAGES = re.compile(r"images|image\(s\)|image count|many-image", re.IGNORECASE)
GARBLED = re.compile(
    "tool_use_failed|error parsing tool call|Failed to parse input at pos|MALFORMED_FUNCTION_CALL"
)
LONG_REPLY = re.compile(
    r"max_(completion_|output_)?tokens.{0,60}"
    r"(too large|at most|valid range|less than|<=|exceed|> )",
    re.IGNORECASE | re.DOTALL,
)
# What follows is the model's own reply, or part of the request.
QUOTE = re.compile(r"""raw=['"]|Failed to parse input at pos|, ?['"]input['"]:""")
