"""Whatever is quoted from an Event, an error or a log loses its credentials, and keeps its sense."""

import json
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cnpg_unstick.model.text import excerpt, without_credentials

MARK = "Ж"  # in every part of a secret, and nowhere else
SEEDED = settings(max_examples=500, deadline=None, derandomize=True)


def secrets(alphabet):
    return st.lists(st.text(alphabet, max_size=3), max_size=4).map(lambda parts: MARK.join(["", *parts, ""]))


def quoted(secret, quote):
    return quote + secret.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


ANY = secrets(string.punctuation + " \na1")
UNSPACED = secrets(string.punctuation + "a1")
KEYS = st.sampled_from(
    ["password", "PGPASSWORD", "sslpassword", "AWS_SECRET_ACCESS_KEY", "AccountKey", "token"]
)
USERS = st.sampled_from(["app", "", "app@server", "a@b@c"])
CREDENTIALS = st.one_of(
    st.builds("postgres://{}:{}@db:5432/app".format, USERS, UNSPACED),
    st.builds("app@server:{}@db".format, secrets("@:/a1%")),
    st.builds("{}{}{}".format, KEYS, st.sampled_from(["=", " = ", ": "]), UNSPACED),
    st.builds("{}={}".format, KEYS, st.builds(quoted, ANY, st.sampled_from("'\""))),
    st.builds(lambda key, secret: json.dumps({key: secret}, ensure_ascii=False), KEYS, ANY),
    st.builds(lambda secret: "password=" + secret.replace(" ", "\\ "), secrets(" a1")),
    st.builds(lambda secret: "ALTER ROLE app PASSWORD '{}';".format(secret.replace("'", "''")), ANY),
    st.builds("Authorization: {} {}".format, st.sampled_from(["Bearer", "Basic"]), UNSPACED),
    st.builds("-----BEGIN EC PRIVATE KEY-----\n{}\n-----END EC PRIVATE KEY-----".format, secrets("a1+/\n")),
)
PROSE = st.sampled_from(["", "can't connect:", 'user "app"', "see https://db:8000/pg", "host=db"])


@SEEDED
@given(PROSE, st.lists(CREDENTIALS, min_size=1, max_size=3), PROSE, st.booleans())
def test_no_part_of_a_credential_survives(before, credentials, after, in_a_log):
    text = " ".join((before, *credentials, after))
    if in_a_log:
        text = json.dumps({"level": "error", "msg": text}, ensure_ascii=False)
    assert MARK not in without_credentials(text)


@SEEDED
@given(CREDENTIALS, st.integers(0, 90))
def test_an_excerpt_shows_none_wherever_it_cuts(credential, padding):
    assert MARK not in excerpt("x" + " " * (320 - padding) + credential, 40)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgres://app@server:secret@db/app failed", "postgres://app@server:(hidden)@db/app failed"),
        (r"host=db password='it\'s secret' user=app", "host=db password=(hidden) user=app"),
        ("password='never closed", "password=(hidden)"),
        ("https://s3/b?sv=1&sig=abc is refused", "https://s3/b?sv=1&sig=(hidden) is refused"),
    ],
)
def test_the_rest_of_the_message_stays(text, shown):
    assert without_credentials(text) == without_credentials(shown) == shown


@pytest.mark.parametrize(
    "text",
    [
        'password authentication failed for user "app"',
        'secret "pg-app" not found',
        "cannot get secret: not found",
        "registry:5000/postgresql:17@sha256:0123",
        "ssh://git@host/repo and bob@example.com",
        '{"level":"info","user":"bob@example.com"}',
    ],
)
def test_what_is_no_credential_is_left_alone(text):
    assert without_credentials(text) == text
