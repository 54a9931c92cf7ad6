import base64
import json
import random

import pytest

from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.scrubbing import Scrubber
from guardrun.supervisor.live.key_files import learn_keys_in


def made_up(seed, size=250):
    body = base64.b64encode(random.Random(seed).randbytes(size)).decode()
    return [body[at : at + 64] for at in range(0, len(body), 64)]


BODY = made_up(1, 248)  # Its last line is short.
KEY = ["-----BEGIN RSA PRIVATE KEY-----", *BODY, "-----END RSA PRIVATE KEY-----"]
CERTIFICATE = "\n".join(["-----BEGIN CERTIFICATE-----", *made_up(2), "-----END CERTIFICATE-----"])
SHOWN = ["{line}", "{n:>6}\t{line}", "{n:>6}→{line}", "{n}:{line}", "deploy/Prod2/server-{n}-{line}", "+{line}"]
SHOWN += ["-    {line}", "> {line}\r", '    "{line}\\n" +', "# {line}", "{line}$", "2026-01-01T10:00:00Z web | {line}"]
WRAPS = [str, json.dumps, lambda text: json.dumps(json.dumps(text)).replace("/", "\\/")]


def shown(lines, form="{line}"):
    return "\n".join(form.format(n=n, line=line) for n, line in enumerate(lines, 1))


def leaks(redactor, text):
    kept = Scrubber(redactor).scrub({"text": text})[0]["text"]
    assert Redactor(set()).redact(kept) == kept
    return [line for line in BODY if line[1:9] in kept.replace("\\", "")]


@pytest.mark.parametrize("form", SHOWN)
@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("lines", [KEY, KEY[:3], KEY[-4:]], ids=["whole", "head", "tail"])
def test_a_key_is_hidden_however_it_is_shown(lines, form, wrap):
    assert leaks(Redactor(set()), wrap(shown(lines, form))) == []
    assert Redactor(set()).holds_secret(wrap(shown(lines, form)))


@pytest.mark.parametrize(
    "text",
    [
        " ".join(KEY),
        json.dumps(KEY),
        shown([KEY[0], "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A1B", "", *BODY[:2]], "{n}: {line}"),
        shown(BODY[1:3], "/home/ada/.ssh/id_rsa:{n}:{line}"),
        shown(["MIIEowIBAAKCAQEA" + BODY[0][16:], *BODY[1:3]]),
    ],
)
def test_other_ways_to_show_one(text):
    assert leaks(Redactor(set()), text) == []


def test_a_key_that_is_encoded_once_more():
    encoded = base64.b64encode(shown(KEY).encode()).decode()
    assert encoded[100:120] not in Redactor(set()).redact(f"client-key-data: {encoded}\n")


@pytest.mark.parametrize("read", [None, "keys/deploy.pem", "keys/*", "keys"])
@pytest.mark.parametrize("form", SHOWN)
def test_lines_from_the_middle_of_a_key_that_was_seen_or_is_being_read(read, form, tmp_path):
    redactor, middle = Redactor(set()), shown([BODY[1], BODY[3][:30]], form)
    assert leaks(redactor, middle) == [BODY[1], BODY[3]]
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys/deploy.pem").write_text(shown(KEY))
    learn_keys_in([read], str(tmp_path), redactor) if read else redactor.redact(shown(KEY))
    assert leaks(redactor, middle) == [] and redactor.holds_secret(middle)


def test_a_certificate_beside_a_key_stays():
    assert Redactor(set()).redact(f"{CERTIFICATE}\n{shown(KEY)}\n{CERTIFICATE}").count(CERTIFICATE) == 2


@pytest.mark.parametrize(
    "code",
    [
        'pem.replace("-----BEGIN PRIVATE KEY-----", "");\nPKCS8EncodedKeySpec spec = new PKCS8EncodedKeySpec(der);',
        "connect(host=host, password=db_password2)",
        "a=1; password=self.password; b=2",
        'url = f"Server={host};Password={password};Database=app"',
        "Server=db;Password=$DB_PASSWORD;Database=app",
        '{"password": "Enter your password", "api_key": "YOUR_API_KEY", "secret": "${SECRET}", "token": "name_1"}',
        '{"new_password": "new-password", "pwd": "/home/ada", "is-secret": "^1.2.1", "key": "user_id2"}',
        "redis://:${REDIS_PASSWORD}@cache postgres://user:pass@db http://localhost:8000?to=a@example.com",
    ],
)
def test_ordinary_code_is_left_alone(code):
    assert Redactor(set()).redact(code) == code and not Redactor(set()).holds_secret(code)


def test_the_password_of_a_test_keeps_no_file_out_of_the_patch():
    assert not Redactor(set()).holds_secret('client.post("/login", json={"password": "testPassword123"})')


def test_a_member_is_known_by_its_name_but_a_path_stays():
    frame = {"db_password": "Zq7madeUp4Xw9", ".aws/credentials": "/home/Ada2/.aws/credentials"}
    kept = Scrubber(Redactor(set())).scrub(frame)[0]
    assert [name for name in frame if kept[name] != frame[name]] == ["db_password"]
