import anthropic
import pytest

from tests.support.standin import StandIn

HELLO = {"role": "user", "content": "Hello"}
CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "n", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
TEXT = {"type": "text", "text": "Hello"}
FORGED = {"type": "thinking", "thinking": "", "signature": "forged"}


def user(*content):
    return {"role": "user", "content": list(content)}


@pytest.fixture(scope="module")
def served():
    with StandIn() as api, anthropic.Anthropic(api_key="dummy", base_url=api.url) as client:
        api.window = 1000
        yield api, client


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([HELLO, CALL, HELLO], "do not match"),
        ([user(RESULT)], "do not match"),
        ([HELLO, CALL, user(TEXT, RESULT)], "come first"),
        ([user({"type": "text", "text": " "})], "non-whitespace"),
        ([user()], "empty"),
        ([HELLO, CALL], "end with a user"),
        ([HELLO, {"role": "system", "content": "Be brief."}], "Unexpected role"),
        ([user(*[TEXT | {"cache_control": {"type": "ephemeral"}}] * 5)], "At most 4"),
        ([HELLO, {"role": "assistant", "content": [FORGED, TEXT]}, HELLO], "signature"),
        ([user(*[TEXT] * 500)], "too long"),
    ],
)
def test_the_stand_in_refuses_what_the_service_refuses(served, messages, complaint):
    api, client = served
    with pytest.raises(anthropic.BadRequestError, match=complaint):
        client.messages.create(model="m", max_tokens=1, messages=messages, stream=True)
    assert complaint in api.rejected[-1]
