import json

import pytest

from guardrun.reports.redaction.redactor import Redactor
from guardrun.reports.redaction.variables import looks_secret, secrets_in

SECRET = "Zq7madeUp4Xw9"
BY_NAME = """DEPLOY_TOKEN TOKEN CLIENT_SECRET db_password PGPASSWORD DB_PASS MYSQL_PWD OPENAI_API_KEY STRIPE_KEY
    AWS_ACCESS_KEY_ID GOOGLE_CREDENTIALS GH_PAT SLACK_WEBHOOK_URL SENTRY_DSN SSHPASS npm_config__authToken"""
PLAIN = """PWD OLDPWD PATH TOKENIZERS_PARALLELISM MAX_THINKING_TOKENS CLAUDE_CODE_MAX_OUTPUT_TOKENS GIT_AUTHOR_NAME
    GIT_CONFIG_KEY_0 KEYBOARD XAUTHORITY SSH_AUTH_SOCK GIT_ASKPASS TOKEN_FILE PYTHON_KEYRING_BACKEND COMPASS"""
HOLDERS = [
    f"redis://:{SECRET}@cache:6379/0",
    f"amqp://me@example.com:{SECRET}@queue",
    f"DefaultEndpointsProtocol=https;AccountName=a;AccountKey={SECRET};EndpointSuffix=core.windows.net",
    f"Endpoint=sb://bus/;SharedAccessKeyName=root;SharedAccessKey={SECRET}",
    f"Server=db; User Id=sa; Password={SECRET}",
    f"Pwd={SECRET};Server=db",
    f"host=db user=me password={SECRET}",
    f"jdbc:postgresql://db/app?user=me&password={SECRET}",
    f"https://a.blob.example/c?sv=2024&sig={SECRET}",
    json.dumps({"host": "db", "db_password": SECRET}),
    json.dumps({"services": [{"clientSecret": SECRET}]}, indent=2),
    json.dumps({"inner": json.dumps({"apiKey": SECRET})}),
]


@pytest.mark.parametrize("name", BY_NAME.split())
def test_a_name_shows_a_secret_unless_the_value_is_a_switch_or_a_path(name, tmp_path):
    assert looks_secret(name, "abc")
    assert not any(looks_secret(name, value) for value in ("", "0", "1", "true", "False", str(tmp_path)))


@pytest.mark.parametrize("name", PLAIN.split())
def test_other_names_show_none(name):
    assert not looks_secret(name, "something-4096")


@pytest.mark.parametrize("value", HOLDERS)
def test_a_secret_inside_a_value_is_known_alone(value):
    assert looks_secret("SETTINGS", value)
    assert SECRET not in Redactor(secrets_in({"SETTINGS": value})).redact(f"it is {SECRET}.")


@pytest.mark.parametrize("value", HOLDERS)
@pytest.mark.parametrize("wrap", [str, json.dumps])
def test_the_same_is_found_in_output_that_no_variable_explains(value, wrap):
    redacted = Redactor(set()).redact(wrap(f"SETTINGS={value}\n"))
    assert SECRET not in redacted and Redactor(set()).redact(redacted) == redacted
    assert Redactor(set()).holds_secret(wrap(value))


@pytest.mark.parametrize(
    ("value", "is_secret"),
    [
        ("ghp_" + "MadeUp0123" * 3, True),
        ("-----BEGIN PRIVATE KEY-----\n" + "MadeUp01" * 8, True),
        ("postgres://me:pw@db/app", True),
        ("Server=db;Password=two words", True),
        ('{"token": "abc"}', True),
        ("https://example.com:8443/a@b", False),
        ("ssh://git@example.com:22/repo", False),
        ('{"key": "name", "max_tokens": 4096, "use_auth": true}', False),
        ("rs=0:di=01;34:ln=01;36", False),
        ("[" * 100_000, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_value_speaks_for_itself(value, is_secret):
    assert looks_secret("SETTINGS", value) is is_secret
