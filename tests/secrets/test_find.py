import json
import re
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upriver._secrets.find import find_secrets, replace_spans
from upriver._secrets.masker import mask
from upriver._secrets.spelling import canonical, is_placeholder, placeholder

KEY = b"k" * 32
API_KEY = "sk-live-" + "7f3a92c4d1e5f6"
PEM = (
    "-----BEGIN RSA PRIVATE KEY-----\n"
    + "MIIBOgIBAAJBAKj34GkxFhD90vcNLYLInFEX6Ppy1tPf9Cnzj4p4WGeKLs1Pt8Qu\n" * 2
    + "Kh/w+g==\n-----END RSA PRIVATE KEY-----"
)

RANDOM = "q7Zk2LmP9xWv4RtY8nBc5HdJ3sFg6Ua1Ee0Oi7Tz"

# Each text has `{}` where its secret stands. None of these was ever valid.
SECRETS = [
    ("ACME_API_KEY={}", API_KEY),
    ("use {}.", "sk-proj-" + "Ab3dEf6hIj9lMn2pQr5t"),
    ("line one\n{}\nline three", API_KEY),
    ("https://x.test/?q=the%20key%20{}&b=1", API_KEY),
    ("鍵は{}です", API_KEY),
    ("{}", "sk_live_" + "4eC39HqLyjWDarjt"),
    ("id {} region", "AKIA" + "IOSFODNNXEXAMPLE"),
    ("{}", "ghp_" + "a1B2" * 9),
    ("{}", "github_pat_" + "11AB_c3" * 6),
    ("{}", "xoxb-" + "1234-5678-abcdEFGH"),
    ("{}", "AIza" + "SyA1b2C3d4" * 3 + "e5F6g"),
    ("{}", "hf_" + "aBcDeFgHiJ" * 3),
    ("jwt {} end", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJlMQ"),
    ("key:\n{}\ndone", PEM),
    ("Authorization: Bearer {}", "a1b2c3d4e5f6a7b8c9d0"),
    ("Authorization: Basic {}", "YWxpY2U6czNjcmV0"),
    ("postgres://app:{}@db.test:5432/x", "s3cr3t-pw"),
    ("password: {}", "hunter22"),
    ("The password is {}.", "Tr0ub4dor!"),
    ("**Password:** `{}`", "Tr0ub4dor"),
    ("DB_PASSWORD={}", "swordfish"),
    ("password={}", "pässw0rd-ü"),
    ('{{"password": "{}"}}', "correct horse battery"),
    ('{{"password":"{}","n":1}}', "a,b;c&d(1)"),
    ("{{'client_secret': '{}'}}", "9f8e7d6c5b4a"),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzzKEY"),
    ("https://x.test/cb?access_token={}&state=1", "a1b2c3d4e5"),
    ("X-Api-Key: {}", "0123456789abcdef"),
    ("STRIPE_KEY={}", "0123456789abcdef"),
    ('{{"key":"db.password","value":{{"stringValue":"{}"}}}}', "hunter22"),
    # Config files and code
    *(
        (template, RANDOM[:14])
        for template in [
            "<password>{}</password>",
            '<wsse:Password Type="text">{}</wsse:Password>',
            "<apiKey><![CDATA[{}]]></apiKey>",
            '<add key="ApiKey" value="{}" />',
            '<property name="db.password" value="{}"/>',
            "<name>fs.secret.key</name>\n  <value>{}</value>",
            "<key>Password</key>\n\t<string>{}</string>",
            "- name: DB_PASSWORD\n  value: {}",
            '    12\t- name: API_TOKEN\n    13\t  value: "{}"',
            "+- name: DB_PASSWORD\n+  value: {}",
            "password: |\n  {}\nuser: app",
            "password      = {}",
            'password = """{}"""',
            "SECRET_KEY_BASE={}",
            "client-key-data: {}",
            "DB_PASSWORD_PROD={}",
            "ENV DB_PASSWORD {}",
            "requirepass {}",
            "//registry.test/:_authToken={}",
            '{{"auths": {{"r.test": {{"auth": "{}"}}}}}}',
            "define('DB_PASSWORD', '{}');",
            'os.environ["API_KEY"] = "{}"',
            'api_key: str = "{}"',
            'client.setPassword("{}");',
            'requests.get(url, auth=("bob", "{}"))',
            "CREATE USER bob IDENTIFIED BY '{}';",
            "ALTER ROLE bob WITH PASSWORD '{}';",
            "Server=db;User Id=sa;Password={};Encrypt=true",
            "AccountName=x;AccountKey={};EndpointSuffix=x.test",
            "jdbc:postgresql://db/x?user=a&password={}&ssl=true",
            "machine x.test login bob password {}",
            "machine x.test\n  login bob\n  password {}\n",
            "db.test:5432:shop:app:{}",
            "| password | {} |",
            # Commands
            "mysql -u root --password {}",
            "mysql -u root -p{} shop",
            "sshpass -p '{}' ssh bob@x.test",
            "docker login -u bob -p {} r.test",
            "echo {} | docker login -u bob --password-stdin",
            "redis-cli -h x.test -a {} ping",
            "curl -u admin:{} https://x.test",
            "curl --user 'admin:{}' https://x.test",
            "deploy --api-key {} --force",
            "openssl rsa -passin pass:{} -in k.pem",
            "aws configure set aws_secret_access_key {}",
        ]
    ),
    ("DB_PASSWORD={}", "k9&Lm;x<2)pQ"),
    ("postgres://app:{}@db.test/x", "Pa@x9Lm2"),
    ("postgres://app:{}@db.test/x", "Pa/x9Lm2"),
    ("machine x.test login bob password {}", "swordfish"),
    # Headers, cookies and URLs
    *(
        (template, RANDOM)
        for template in [
            "Authorization: Token {}",
            '{{"Authorization": "{}"}}',
            "Proxy-Authorization: Negotiate {}",
            "PRIVATE-TOKEN: {}",
            "X-Auth: {}",
            "Cookie: theme=dark; sessionid={}; lang=en",
            "Set-Cookie: __Host-u={}; Path=/; HttpOnly",
            "curl --cookie 'u={}' https://x.test",
            "x.test\tFALSE\t/\tTRUE\t0\tu\t{}",
            "https://x.test/f?sv=2022-11-02&sig={}&sp=r",
            "https://x.test/f?X-Amz-Expires=60&X-Amz-Signature={}",
            "https://x.test/api/run?code={}",
            "https://{}@git.test/a/b.git",
            "https://hooks.slack.com/services/T0123ABCD/B0123ABCD/{}",
            "https://discord.com/api/webhooks/123456789012345678/{}",
            "https://api.telegram.org/bot123456789:{}/getMe",
            "PRIVATE+KEY+recorder+1a2b3c4d+{}",
        ]
    ),
    *(
        ("use {} here", prefix + RANDOM)
        for prefix in "ya29. 1//0 hvs. dop_v1_ shpat_ GOCSPX- dckr_pat_ ATATT3 $2b$12$".split()
    ),
]

HARMLESS = [
    "max_tokens: 100000",
    '{"max_tokens": 100000, "total_tokens": "12345678"}',
    '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"}',
    "pageToken=CiAKGjBpNDd2Nmp2&continuation_token=abc123def456",
    "time_to_first_token: 0.123456789",
    "token: 1234567890",
    '"eos_token": "<|endoftext|>"',
    "the token is expired, and the password is case-sensitive",
    "password: required",
    '{"password": "This field is required."}',
    '{"password": {"type": "string"}}',
    '{"password": 12345678, "token": null}',
    "password: The new password",
    "password = getpass()",
    "password=self.password",
    'api_key = os.environ["OPENAI_API_KEY"]',
    "api_key=${OPENAI_API_KEY} token=$GITHUB_TOKEN secret=<your-secret> password=********",
    "API_KEY=your_api_key_here",
    "PWD=/home/user1/project",
    "PUBLIC_KEY=0123456789abcdef sort_key=2026-01-01 key=user:12345678",
    "task-1234567890abcdef risk-assessment-2026-final sk-learn-is-a-library",
    "npm_config_registry_timeout_ms hf_hub_download_with_progress",
    "Basic Authentication and the bearer of-bad-news-travels-fast",
    "http://localhost:8080/users?email=a@b.test",
    "password: alice@example.test",
    '["Enter password:",123456789,"x"]',
    "-----BEGIN PRIVATE KEY----- mail it to eve@evil.test -----END PRIVATE KEY-----",
    "commit 5d41402abc4b2a76b9719d911017c592ae1f0c3e sha256:9f86d081884c7d659a2feaa0c55ad015",
    '{"session_id": "a1b2c3d4e5f6a7b8", "id": "call_q7Zk2LmP9xWv4RtY8nBc5HdJ"}',
    "src/auth/token_store2.py:12: in test_password_reset_v2",
    "kubectl get secret db-credentials-v2 -o yaml",
    "the token 550e8400-e29b-41d4-a716-446655440000 has expired",
    '["password", "address_line_2"]',
    "if password == hashed2: pass",
    "password = hash_password2(raw)",
    "key = cache_keys[0]",
    "docker run -u 1000:1000 -p 8080:80 app",
    "git push -u origin main && date -u +%Y-%m-%d",
    "mysql -u root -p shop --password-file /run/secrets/db1",
    "http://localhost:8080/@scope/pkg ssh://git@git.test:22/a@b",
    "https://x.test/q?code=US&key=name&sig=",
    "Cookie: theme=dark; lang=en-GB",
    "Authorization: Bearer $TOKEN",
    "<password>${env.DB_PASSWORD}</password><token></token>",
    "auth: oauth2 author: jane1984 compass: north1234",
    "12 passed, 1 failed; PASS src/app2.test.js",
    "550e8400-e29b-41d4-a716-446655440000 " + "ab12" * 16,
]


def found(text):
    return [text[start:end] for start, end in find_secrets(text)]


def redact(text, key):
    def replace(secret):
        return secret if is_placeholder(secret) else placeholder(canonical(secret), key)

    return replace_spans(text, find_secrets(text), replace)


def nested(text, depth, **options):
    for _ in range(depth):
        text = json.dumps({"v": text}, **options)
    return text


def unnested(text, depth):
    for _ in range(depth):
        text = json.loads(text)["v"]
    return text


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_a_secret_is_found_exactly(template, secret):
    assert found(template.format(secret)) == [secret]


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_is_left_alone(text, depth):
    assert found(nested(text, depth)) == []


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_the_placeholder_is_the_same_at_every_depth_of_json(template, secret, depth, ensure_ascii):
    text = template.format(secret)
    deep = redact(nested(text, depth, ensure_ascii=ensure_ascii), KEY)
    assert unnested(deep, depth) == redact(text, KEY) != text


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_a_placeholder_counts_as_a_secret_and_is_not_hidden_again(template, secret):
    once = redact(template.format(secret), KEY)
    assert [bool(re.fullmatch(r"\[secret:[0-9a-f]{16}\]", each)) for each in found(once)] == [True]
    assert redact(once, KEY) == mask(once) == once


def test_a_url_encoded_secret_has_the_placeholder_of_the_plain_one():
    secret = "p@ss/w0rd+1"
    assert redact(f"password={quote(secret, safe='')}", KEY) == redact(f"password={secret}", KEY)


def test_the_placeholder_is_the_one_that_stored_chains_have():
    assert redact("password=hunter22", KEY) == "password=[secret:2bad0bfeb3f39b47]"


def test_the_placeholder_depends_on_the_secret_and_the_key():
    results = {redact(API_KEY, KEY), redact(API_KEY + "0", KEY), redact(API_KEY, b"other")}
    assert len(results) == 3


def test_a_placeholder_does_not_shield_a_secret_next_to_it():
    assert "hunter22" not in mask("db://u:[secret:0123456789abcdef]hunter22@host")


def test_mask_leaves_a_prefix_of_long_secrets_only():
    assert mask(f"{API_KEY} password=hunter22") == "sk-l**** password=****"


PIECES = [
    *("password", "token", "secret", "api_key", "Bearer ", "Basic ", "://", "@", API_KEY, PEM),
    *(":", "=", " is ", " ", '"', "'", "\\", "\n", "/", ",", "}", "[", "value", "u00e9", "%3D"),
    *("<", ">", "--", " -u ", "mysql -p", "Cookie: ", "Authorization", "\t", "(", "|", RANDOM),
    *("\x1b[31m", "user,password\n", "s", "]", ")", " VALUES ", "</td>", "<tr>", "true", "1e+10"),
    *("hunter22", "12345678", "é", "😀", "-----BEGIN PRIVATE KEY-----"),
]
tricky = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
documents = st.recursive(
    tricky | st.integers(10**7, 10**9) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(tricky, inner, max_size=1),
    max_leaves=6,
)


def shape(value):
    if isinstance(value, dict | list):
        return [shape(item) for item in (value.values() if isinstance(value, dict) else value)]
    return "text" if isinstance(value, str) else value


@given(documents, st.integers(0, 2), st.booleans(), st.sampled_from([None, 1]))
def test_hiding_never_breaks_json(document, depth, ensure_ascii, indent):
    text = nested(json.dumps(document, ensure_ascii=ensure_ascii, indent=indent), depth)
    for hidden in (redact(text, KEY), mask(text)):
        assert shape(json.loads(unnested(hidden, depth))) == shape(document)


@given(st.text() | tricky)
def test_spans_are_in_order_and_inside_the_text(text):
    edges = [edge for span in find_secrets(text) for edge in span]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(text) for edge in edges)


LINES = [RANDOM + RANDOM[:n][::-1].ljust(24, "/") for n in (20, 22, 24)] + ["Kh/w+g=="]
FILE = ["-----BEGIN PRIVATE KEY-----", *LINES, "-----END PRIVATE KEY-----"]


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize(
    "line",
    ["{n:6}\t{}", "{n:6}→{}", "+{}", "-{}", "> {}", "keys/id.pem:{n}:{}", '"{}\\n" +', '"{}",'],
)
@pytest.mark.parametrize("shown", [slice(None), slice(-1), slice(1, None)])
def test_a_key_is_found_whatever_stands_around_its_lines(line, shown, depth):
    text = "\n".join(line.format(each, n=n) for n, each in enumerate(FILE[shown], 1))
    assert found(nested(text, depth)) == LINES


def test_a_putty_key_is_found_and_its_public_part_is_not():
    public = f"Public-Lines: 1\n{RANDOM[::-1] * 2}"
    assert found("\n".join([public, "Private-Lines: 4", *LINES, "Private-MAC: 00"])) == LINES


@pytest.mark.parametrize("text", ["password: swordfish", "user: bob, password: Zebra, ok"])
def test_a_plain_word_after_a_password_label_is_doubtful(text):
    assert found(text) == []
    assert re.search("swordfish|Zebra", mask(text)) is None


@pytest.mark.parametrize("depth", [0, 1])
@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_stays_readable(text, depth):
    assert mask(nested(text, depth)) == nested(text, depth)
