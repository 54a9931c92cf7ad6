import json

import pytest

from guardrun.drivers.registry import PROGRAMS
from guardrun.reports.plain import printable
from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.scrubbing import MAX_STRING, Rejoiner, Scrubber
from guardrun.reports.redaction.variables import secrets_in

VALUE = 'made up "pass" phrase/é'
TWO_LINES = "first made-up line\nsecond made-up line"
BODY = "MadeUp0123456789" * 3
SHAPED = [
    f"sk-ant-api03-{BODY}",
    f"ghp_{BODY}",
    f"github_pat_{BODY}",
    "AKIA" + "MADEUP0123456789",
    f"AIza{BODY}",
    f"xoxb-{BODY}",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"Bearer {BODY}",
    f"postgres://me:{BODY}@host/db",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----",
]
LEAKS = ("made up", "made-up line", "madeup")


def redactor():
    return Redactor({VALUE, TWO_LINES, "short"})


def leaks(text):
    return [leak for leak in LEAKS if leak in text.lower()]


def test_which_variables_hold_secrets():
    secret = ["GITHUB_TOKEN", "ANTHROPIC_API_KEY", "db_password", "PGPASSWORD", "MYSQL_PWD", "AWS_SECRET_ACCESS_KEY"]
    plain = ["PWD", "OLDPWD", "SSH_AUTH_SOCK", "GUARD_MAX_TOKENS", "GIT_AUTHOR_NAME", "KEYBOARD", "TOKEN_FILE", "PATH"]
    assert secrets_in({name: name for name in secret + plain}) == set(secret)


@pytest.mark.parametrize("secret", [VALUE, TWO_LINES, *SHAPED])
@pytest.mark.parametrize("wrap", [str, json.dumps, lambda text: json.dumps(json.dumps(text))])
def test_a_secret_is_removed_however_it_is_escaped(secret, wrap):
    frame, encoded = Scrubber(redactor()).scrub({"deep": [{"text": wrap(f"before\n{secret}\nafter")}]})
    assert leaks(encoded.decode()) == []
    assert json.loads(encoded) == frame
    assert "before" in frame["deep"][0]["text"] and "after" in frame["deep"][0]["text"]


@pytest.mark.parametrize(
    "text", ["short", "a task-specific-configuration-file2", "https://host:8080/a@b", "Bearer tokens"]
)
def test_ordinary_text_is_left_alone(text):
    assert redactor().redact(text) == text


@pytest.mark.parametrize("secret", [VALUE, *SHAPED[:-1]])
@pytest.mark.parametrize("wrap", [str, json.dumps])
def test_colour_hides_no_secret(secret, wrap):
    for coloured in (f"\x1b[32m{secret}\x1b[0m", f"\x1b[01;31m\x1b[K{secret[:2]}\x1b[m\x1b[K{secret[2:]}"):
        encoded = Scrubber(redactor()).scrub({"text": wrap(coloured)})[1].decode()
        assert "redacted" in encoded and "de up" not in encoded and leaks(encoded) == []
    assert redactor().redact("\x1b[32m12 passed\x1b[0m") == "\x1b[32m12 passed\x1b[0m"


def test_placeholders_keep_secrets_apart():
    one, again, other = map(Redactor(set()).redact, (f"ghp_{BODY}", f"ghp_{BODY}", f"ghp_{BODY}x"))
    assert one == again != other


def test_a_password_that_is_a_protocol_word_leaves_the_frame_readable():
    frame, _ = Scrubber(Redactor({"assistant"})).scrub({"type": "assistant", "text": "it is assistant"})
    assert frame["type"] == "assistant" and "assistant" not in frame["text"]


def test_clipped_strings_that_differ_in_the_middle_still_differ():
    one, other = (Scrubber(redactor()).scrub({"s": "a" * MAX_STRING + middle + "z" * MAX_STRING})[1] for middle in "xy")
    assert one != other and len(one) < MAX_STRING


def claude_delta(text):
    return {"type": "stream_event", "event": {"type": "content_block_delta", "delta": {"text": text}}}


def kimi_part(text):
    return {"method": "event", "params": {"type": "ToolCallPart", "payload": {"arguments_part": text}}}


@pytest.mark.parametrize(("program", "frame_of"), [("claude", claude_delta), ("kimi-wire", kimi_part)])
@pytest.mark.parametrize("secret", [VALUE, TWO_LINES, *SHAPED])
@pytest.mark.parametrize("size", [1, 3, 7, 20])
def test_a_secret_split_over_deltas_is_redacted_as_if_it_came_whole(program, frame_of, secret, size):
    text, hider, driver = f"Here it is: {secret} and that is all", redactor(), PROGRAMS[program].driver()
    rejoiner, frames = Rejoiner(hider, driver.fragment), []
    for start in range(0, len(text), size):
        frames += rejoiner.feed(frame_of(text[start : start + size])) + rejoiner.feed({"type": "something else"})
    fragments = [driver.fragment(Scrubber(hider).scrub(frame)[0]) for frame in frames + rejoiner.finish()]
    assert "".join(piece.holder[piece.field] for piece in fragments if piece) == hider.redact(text)


def test_nothing_that_a_terminal_obeys_is_printable():
    assert printable("a\x1b[2Jb\x1b]0;title\x07c\r\x08\x9b\u202ed\n\te\x1b") == "abcd\n\te"


@pytest.mark.parametrize("secret", [VALUE, TWO_LINES, *SHAPED])
@pytest.mark.parametrize("prefix", ["", "+", "-", " ", "+    ", "-\t"])
def test_a_real_secret_is_found_on_any_side_of_a_diff(secret, prefix):
    assert redactor().holds_secret("".join(f"{prefix}{line}\n" for line in secret.splitlines()))
    assert redactor().holds_secret(prefix + json.dumps(f"before\n{secret}"))


@pytest.mark.parametrize(
    ("value", "is_real"),
    [
        *((word, False) for word in ("postgres", "password", "Changeme", "PASSWORD", "{password}", "<password>")),
        *((word, True) for word in ("correcthorsebatterystaple", "Xk9fQ2mLp", "xkqfzmlpw", "aBeKoLuMi", "83920174")),
    ],
)
def test_an_ordinary_word_is_no_secret_though_logs_hide_it(value, is_real):
    for judge, text in [(Redactor({value}), f"+import {value}_utils"), (Redactor(set()), f"+db://me:{value}@host/db")]:
        assert judge.holds_secret(text) is is_real
        assert value not in judge.redact(text)


@pytest.mark.parametrize(
    ("text", "is_real"),
    [
        (f" {BODY}\n-Zm8=\n+YmE=\n -----END PRIVATE KEY-----\n", True),
        (f"+-----BEGIN RSA PRIVATE KEY-----\n+Proc-Type: 4,ENCRYPTED\n+\n+{BODY}\n", True),
        (f'+    "-----BEGIN PRIVATE KEY-----\\n"\n+    "{BODY}\\n"\n', True),
        (f"+a://postgres:postgres@host b://me:{BODY}@host", True),
        ("+-----BEGIN PRIVATE KEY-----\n+your key here\n+-----END PRIVATE KEY-----\n", False),
        ('+if line == "-----BEGIN RSA PRIVATE KEY-----":\n', False),
    ],
)
def test_a_key_is_known_by_its_body_and_not_by_its_frame(text, is_real):
    assert Redactor({"-----BEGIN RSA PRIVATE KEY-----\nanother made-up key"}).holds_secret(text) is is_real


@pytest.mark.parametrize("code", ["connect(host=h, password=pw_value, user=u)", '{"credentials": "same-origin"}'])
def test_everyday_arguments_are_no_secrets(code):
    assert Redactor(set()).redact(code) == code
