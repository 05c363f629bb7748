"""The ways in which a labelled secret appears, and what only looks like one."""

import json
import random
import string

import pytest

from upriver._secrets.masker import mask, secrets_in

# `@@` stands for a secret. In these it may be a random one, or one that a person chose.
PASSWORDS = [
    # Names
    *(
        f"{name}=@@"
        for name in """DB_PASSWORD_REPLICA PASSWORD_ADMIN PGPASSWORD MYSQL_PWD SMTP_PASS DBPASS PASS
        db.password.primary dbPasswordReadonly ADMIN_PW_2 user[password] -Dssl.keyStorePassword
        $env:DB_PASSWORD PASSWORD_FOR_USER Kennwort""".split()
    ),
    # Config files and code
    "password: &db @@",
    "password: !!str @@",
    "username ann password 0 @@",
    'password = (\n    "@@"\n)',
    '"password":\n  "@@"',
    "let password: string = `@@`;",
    '{"value": "@@", "name": "DB_PASSWORD"}',
    "SET PASSWORD FOR 'ann'@'%' = '@@';",
    "password:\n  @@\nuser: app",
    "passwords:\n  ann: @@\n  bob: @@",
    "[passwords]\nann = '@@'",
    "DB_PASSWORD: ${DB_PASSWORD:-@@}",
    "<password>\n  @@\n</password>",
    '<input name="password" type="password" value="@@">',
    '<setting name="DbPassword" serializeAs="String">\n  <value>@@</value>',
    'variable "db_password" {\n  type    = string\n  default = "@@"\n}',
    '{"Name": "/prod/db/password", "Type": "SecureString", "Value": "@@"}',
    '{"ParameterKey": "DBPassword", "ParameterValue": "@@"}',
    '{"db_password": {"sensitive": true, "value": "@@"}}',
    '{"password": {"S": "@@"}}',
    '{"element": "Password field", "ref": "e5", "text": "@@"}',
    'password: SecretStr = "@@"',
    'password: str | None = "@@"',
    "password=SecretStr('@@')",
    'password = b"@@"',
    'var password string = "@@"',
    'char password[] = "@@";',
    '#define WIFI_PASSWORD "@@"',
    "password <- '@@'",
    'if password == "@@":',
    'os.getenv("DB_PASSWORD", "@@")',
    'os.environ.get("DB_PASSWORD", default="@@")',
    "process.env.DB_PASSWORD ?? '@@'",
    "page.getByLabel('Password').fill('@@')",
    "[password] => @@",
    "UPDATE users SET password = crypt('@@', gen_salt('bf'))",
    # Commands, connection strings and requests
    "tool --admin-password-prod @@ --force",
    "tool --password \\\n  @@",
    '["--password", "@@"]',
    "gh secret set DB_PASSWORD --body @@",
    "az keyvault secret set --name db-password --value @@",
    'dotnet user-secrets set "Db:Password" "@@"',
    "Driver={x};Uid=sa;Pwd={@@};",
    "jdbc:oracle:thin:scott/@@@db.test:1521/x",
    "app:@@@tcp(db.test:3306)/shop",
    'Content-Disposition: form-data; name="password"\r\n\r\n@@\r\n--x',
    "{&quot;password&quot;:&quot;@@&quot;}",
    # Tables
    "user,password\nann,@@",
    "password,user\r\n@@,ann\r\n@@,bob\r\n",
    '"Name","Login Password","Note"\n"Lee, Ann","@@","x"',
    "id;passwd;role\n1;@@;admin",
    "id\tpassword\n1\t@@",
    "Username | Password\nann | @@",
    "user password\nann @@",
    "id|password|role\n1|@@|admin",
    "| User | **Password** |\n|---|---|\n| ann | `@@` |",
    "+----+----------+\n| id | password |\n+----+----------+\n|  1 | @@ |\n+----+----------+",
    " password\n----------\n @@\n(1 row)",
    "┌────┬──────────┐\n│ id │ password │\n├────┼──────────┤\n│ 1  │ @@ │",
    "USER      PASSWORD         AGE\nann lee   @@   3d",
    "Name Password\n---- --------\nann  @@",
    "  user        password\n0  ann  @@",
    "-[ RECORD 1 ]---\nname     | ann\npassword | @@",
    "│ password │ @@ │",
    "<tr><th>User</th><th>Password</th></tr>\n<tr><td>ann</td><td><b>@@</b></td></tr>",
    "<tr><td>Password</td><td>@@</td></tr>",
    "INSERT INTO users (name, password) VALUES ('ann', '@@'), ('Lee, B', '@@');",
    "insert into `u` (\n  `at`,\n  `password`\n) values\n  (now(), '@@');",
    "COPY public.users (id, password, role) FROM stdin;\n1\t@@\tadmin\n\\.",
    '{"columns": ["id", "password"], "rows": [[1, "@@"], [2, "@@"]]}',
    "[('id', 'password'), (1, '@@')]",
    # Colours
    "\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K=@@",
    '\x1b[34;1m"password"\x1b[0m: \x1b[0;32m"@@"\x1b[0m',
    "\\033[1mPassword:\\033[0m @@",
    # Sentences and logs
    "my password for the db is @@",
    "The password has been reset to @@.",
    "I changed the password to '@@'",
    "A temporary password is generated for root@localhost: @@",
    "Password for 'https://ann@git.test': @@",
    "Password (admin): @@",
    "Password - @@",
    "the password's @@",
    "password ........ @@",
    "Your new password is:\n\n  @@",
    "log in with @@ as the password",
]
TOKENS = [
    *(
        f"{name}=@@"
        for name in """API_KEY_OPENAI JWT_SECRET_V2 GITHUB_PAT TOKEN_GITHUB apiKeyBilling openai_key
        stripeKey APIKEY SECRET_FOR_WEBHOOKS HASH_SALT DB_CREDS JWT KEY PAT OPENAIKEY STRIPE_SK
        API_KEY_SERVER bearer""".split()
    ),
    "API_KEYS=@@,@@",
    '{"api_keys": ["@@", "@@"]}',
    '{"tokens": {"github": "@@", "npm": "@@"}}',
    "api_keys:\n  - @@\n  - @@",
    '{"SecretString": "@@"}',
    '{"id": 7, "key": "@@"}',
    "process.env.JWT_SECRET || '@@'",
    'const API_KEY: &str = "@@";',
    "API key for staging: @@",
    "Here is your token:\n@@",
    "credentials: ann / @@",
    " id | name | api_key\n----+------+--------\n  1 | ann  | @@",
    "User name,Access key ID,Secret access key\nann,x,@@",
    "name,token,secret\nann,@@,@@",
]
HARMLESS = [
    "token = get_token()",
    "password: str",
    "password: !secret db_password",
    "def login(user: str, password: SecretStr, token: OAuth2Token) -> None:",
    "privateKey: Uint8Array,",
    "Add `privateKey: Uint8Array` to it",
    "| Email + Password | Web3Auth |",
    "return { privateKey: ed25519Seed, password: hashedPassword2 };",
    "const secret = process.env.TEST_LOGIN_SECRET!;",
    "--- PASS: TestResolution/low_24h_60s (0.00s)",
    "PASSWORD_MIN_LENGTH=12345678 PASSWORD_HASHER=argon2id PASSWORD_FILE=pw1.txt",
    "API_KEY_ID=q7Zk2LmP9xWv4RtY TOKEN_URL=auth2.test SECRET_NAME=db-creds-v2",
    "PASS_RATE=0.123456 PASSWORD_ITERATIONS=100000 TOKEN_MODEL=gpt-4o-mini",
    "| `DB_PASSWORD` | the password |\n| `APPLE_ID` | the account |",
    "cache_key = 'q7Zk2LmP9xWv4RtY8nBc5HdJ'",
    '{"key": "PROJ-1234", "issue_key": "q7Zk2LmP9xWv4RtY8nBc5HdJ"}',
    '{"credentials": {"client_id": "q7Zk2LmP9xWv4RtY8nBc5HdJ"}}',
    '{"token": null, "id": "q7Zk2LmP9xWv4RtY8nBc5HdJ"}',
    "the password reset was fixed in 5d41402abc4b",
    "the token check is in commit 5d41402abc4b2a76b9719d911017c592ae1f0c3e",
    "| Token | Value |\n|---|---|\n| color-gray-100 | #f5f5f5 |",
    "model,tokens\ngpt-4o-2024,12345678",
    "user,password\nann,NULL\nbob,********",
    "INSERT INTO users (name, password) VALUES ($1, $2), (:name, :password), (%s, %s);",
    '[["id", "password"], [1, 12345678]]',
    '[{"password":1.234567e+30},{"password":true},[1,2]]',
    "login(user, password)\nlog(user, 'attempt2')",
]


def as_it_is(text):
    return text


def numbered(mark):
    return lambda text: "\n".join(f"{n:6}{mark}{row}" for n, row in enumerate(text.split("\n"), 9))


def in_diff(text):
    return "\n".join(f"+{row}" for row in text.split("\n"))


def in_json(text):
    return json.dumps({"id": 1, "text": text, "more": ["a", "b"]})


WAYS = {
    "plain": as_it_is,
    "among other lines": lambda text: f"Settings:\n{text}\nThat is all, I think.",
    "numbered": numbered("\t"),
    "numbered with arrows": numbered("→"),
    "in a diff": in_diff,
    "in JSON": in_json,
    "numbered, in JSON": lambda text: in_json(numbered("→")(text)),
    "in JSON twice": lambda text: in_json(in_json(text)),
}


def generated(seed, length):
    return (
        "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length)) + "7"
    )


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("form", PASSWORDS + TOKENS)
def test_each_secret_is_found_exactly(form, way):
    choices = [[generated(f"{form}{n}", 13 if form in PASSWORDS else 23) for n in (1, 2)]]
    choices += [["Tr0ub4dor!x", "hunter2024"]] if form in PASSWORDS else []
    for first, second in choices:
        text = WAYS[way](form.replace("@@", first, 1).replace("@@", second, 1))
        assert secrets_in(text) == [first, second][: form.count("@@")]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("text", HARMLESS)
def test_code_ids_and_settings_stay_readable(text, way):
    assert mask(WAYS[way](text)) == WAYS[way](text)


@pytest.mark.parametrize("value", ["replica-pass-12", "swordfish", "&FTT$Bvww7!vx"])
def test_a_variable_with_a_label_inside_its_name_may_hold_any_password(value):
    assert mask(f"DB_PASSWORD_REPLICA={value}") == "DB_PASSWORD_REPLICA=****"


@pytest.mark.parametrize("label", ["数据库密码\N{FULLWIDTH COLON}", "Пароль: ", "contraseña="])
def test_a_label_in_another_language(label):
    assert mask(f"{label}hunter2024") == f"{label}****"


@pytest.mark.parametrize("form", ["api_key: @@, id: 1", "openai_key = '@@'", "id,token\n1,@@"])
@pytest.mark.parametrize("letters", [string.ascii_lowercase, string.ascii_uppercase, "abcdef"])
def test_a_random_value_in_one_case_is_not_taken_for_a_name(form, letters):
    for seed in range(100):
        value = "".join(random.Random(seed).choices(letters + string.digits, k=19)) + "7"
        assert secrets_in(form.replace("@@", value)) == [value]


def test_a_colour_inside_a_secret_does_not_hide_it():
    assert mask("password=hun\x1b[31mter\x1b[m22x, or hunter22x") == "password=****, or ****"


def test_a_plain_word_in_a_password_column_is_masked_but_not_followed():
    table = "user,password\nann,swordfish"
    assert (mask(table), secrets_in(table)) == ("user,password\nann,****", [])
