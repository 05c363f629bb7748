"""Which keys and headers are sent, where to, and that none is kept."""

import pytest

from upriver.why import Endpoint
from upriver.why._replay.endpoints.endpoint import key_of

APIS = pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
ONE_PAIR = ("--n", 1, "--jobs", 1, "--level", "decision")


@pytest.fixture
def keys(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "first-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "second-key")


@pytest.mark.parametrize(
    ("url", "api", "key"),
    [
        ("https://api.openai.com/v1", "chat", "first-key"),
        ("https://EU.api.openai.com:443/v1", "responses", "first-key"),
        ("https://api.anthropic.com/v1", "anthropic", "second-key"),
        ("https://api.anthropic.com/v1", "chat", ""),
        ("https://api.openai.com/v1", "anthropic", ""),
        ("http://api.openai.com/v1", "chat", ""),
        ("https://api.openai.com.else.example/v1", "chat", ""),
        ("https://api.openai.com@else.example/v1", "chat", ""),
        ("https://else.example/api.openai.com", "chat", ""),
    ],
)
def test_a_default_key_is_for_its_provider_alone(keys, url, api, key):
    assert key_of(Endpoint(url, "m", api=api)) == key  # no request is made


@APIS
def test_another_server_gets_a_key_only_if_it_is_named(why, model, redirected, keys, api):
    why(redirected(), "--api", api, *ONE_PAIR)
    assert "-key" not in str(model.headers[-1])
    done = why(redirected(), "--api", api, "--api-key-env", "OPENAI_API_KEY", "--n", 2)
    sent = {name.lower(): text for name, text in model.headers[-1].items() if "-key" in text}
    bearer = {"authorization": "Bearer first-key"}
    assert sent == ({"x-api-key": "first-key"} if api == "anthropic" else bearer)
    assert "--api-key-env OPENAI_API_KEY" in done.json["next"][0]["command"]


@APIS
def test_the_clients_own_settings_are_ignored(why, model, redirected, monkeypatch, api):
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_BASE_URL", f"{model.url}/ambient")
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "x-extra: ambient")
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{provider}_{name}", "ambient")
    done = why(redirected(), "--api", api, *ONE_PAIR)
    assert done.json["baseline"]["happened"] == 1
    assert "ambient" not in str([model.paths, [each.items() for each in model.headers]])
    assert not {"authorization", "x-api-key"} & set(map(str.lower, model.headers[0]))


@APIS
def test_a_redirect_is_not_followed(why, model, redirected, api):
    model.respond = lambda body: (307, {"Location": f"{model.url}/elsewhere"}, {})
    done = why(redirected(), "--api", api)
    assert (done.code, len(set(model.paths))) == (3, 1)
    assert "answered 307" in done.json["notes"][0]


@pytest.mark.parametrize("url", ["", "/v1", "model.example/v1"])
def test_there_is_no_default_address(cli, model, redirected, monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    done = cli("why", redirected(), "--model", "m", "--endpoint", url, "--dry-run")
    assert (done.code, model.paths) == (2, [])


@APIS
@pytest.mark.parametrize("command", ["why", "retest"])
def test_headers_and_the_urls_secrets_are_sent_and_stored_nowhere(
    request, model, redirected, written, api, command
):
    secrets = ("tulip7", "a-long-value-of-a-header", "crocus8", "daisy9")
    failures, obey = [(400, {}, f"odd: {' '.join(secrets)}")], model.respond
    model.respond = lambda body: failures.pop() if failures else obey(body)
    url = model.url.replace("//", "//me:crocus8@") + "?api-version=7&code=daisy9"
    flags = ["--api", api, "--endpoint", url, "--format=text", "--show-secrets"]
    flags += ["--header", "api-key=tulip7", "--header", f"X-Team=Team {secrets[1]}"]
    if command == "retest":
        flags += ["--system", "warned.txt", "--write-test", "runs/test_fix.py"]
    done = request.getfixturevalue(command)(redirected(), *flags)
    assert {each["api-key"] for each in model.headers} == {"tulip7"}
    assert model.paths[0].endswith("?api-version=7&code=daisy9")
    assert "odd: ****" in done.out and "UPRIVER_HEADER_X_TEAM" in done.out
    assert [secret for secret in secrets if secret in written() + done.out + done.err] == []


def test_an_endpoint_does_not_show_its_headers():
    assert "tulip" not in repr(Endpoint("http://127.0.0.1/v1", "m", headers={"api-key": "tulip"}))
