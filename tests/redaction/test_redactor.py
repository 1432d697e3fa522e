"""The secret filter. Fake tokens are put together here, so that no scanner takes them for leaks."""

import base64
import json
import random
import string

import pytest

from ledger.errors import LorelogError
from lorelog.redaction.redactor import Redactor

ALNUM = string.ascii_letters + string.digits
URL_SAFE = ALNUM + "-_"
HEX = "0123456789abcdef"
redact = Redactor().redact


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def tokens(seed=0):
    def some(length, alphabet=ALNUM):
        return noise(length, alphabet, seed)

    return [
        ("github-token", "gh" + "p_" + some(36)),
        ("github-token", "github" + "_pat_" + some(22) + "_" + some(59)),
        ("gitlab-token", "gl" + "pat-" + some(20, URL_SAFE)),
        ("openai-key", "sk" + "-proj-" + some(120, URL_SAFE)),
        ("api-key", "sk" + "-" + some(48)),
        ("anthropic-key", "sk" + "-ant-api03-" + some(95, URL_SAFE)),
        ("aws-key-id", "AK" + "IA" + some(16, string.ascii_uppercase + "234567")),
        ("google-key", "AI" + "za" + some(35, URL_SAFE)),
        ("google-token", "ya" + "29." + some(100, URL_SAFE)),
        ("slack-token", "xo" + "xb-" + some(12, string.digits) + "-" + some(24)),
        ("stripe-key", "sk" + "_live_" + some(24)),
        ("npm-token", "np" + "m_" + some(36)),
        ("pypi-token", "py" + "pi-AgEI" + some(80, URL_SAFE)),
        ("huggingface-token", "h" + "f_" + some(34, string.ascii_letters)),
        ("sendgrid-key", "S" + "G." + some(22, URL_SAFE) + "." + some(43, URL_SAFE)),
        ("twilio-key", "S" + "K" + some(32, HEX)),
        ("discord-token", "M" + "T" + some(24) + "." + some(6) + "." + some(38, URL_SAFE)),
        ("vault-token", "hv" + "s." + some(90, URL_SAFE)),
        ("age-key", "AGE-SECRET" + "-KEY-1" + some(58, string.ascii_uppercase + string.digits)),
        ("jwt", "ey" + "J" + some(16) + ".ey" + "J" + some(60, URL_SAFE) + "." + some(43)),
        ("lorelog-code", "lorelog" + "-invite-" + some(150, string.ascii_lowercase + "234567")),
        ("lorelog-code", "lorelog" + "-recovery-" + some(150, string.ascii_uppercase + "234567")),
    ]


SURROUNDINGS = [
    "@@",
    "use @@ for now",
    '{"text": "first\\n@@\\nlast"}',
    "İİİ 日本語 \ud800 🙂@@。",
    "\x1b[31m@@\x1b[0m",
    "-@@\n",
    "next=a%3D@@&b=c",
    "export SOME_TOKEN=@@",
    "https://host.example/@@",
]


@pytest.mark.parametrize("surrounding", SURROUNDINGS, ids=ascii)
def test_a_vendors_token_is_replaced_wherever_it_stands(surrounding):
    for seed in range(30):
        for kind, token in tokens(seed):
            expected = surrounding.replace("@@", f"[REDACTED:{kind}]")
            assert redact(surrounding.replace("@@", token)) == expected, token


WORD = "sword" + "fish"
MIXED = "hunter" + "2!"
PHRASE = "correct horse" + " battery"
OPAQUE = noise(32)
AWS_SECRET = noise(13) + "/" + noise(14) + "+" + noise(11)

SECRETS = [
    ("postgres://app:@@@db.example:5432/app", WORD),
    ("redis://:@@@cache.example", MIXED),
    ("amqp://app:@@@queue.example/a", "p@ss" + "/w#rd:1"),
    ("https://@@@git.example/a.git", noise(40, HEX)),
    ("https://a.example/?page=2&access_token=@@&sort=up", OPAQUE),
    ("https://a.example/?key=@@", noise(32, HEX)),
    ("https://a.example/b?se=2030-01-01T00:00:00Z&sig=@@&sp=r", OPAQUE + "%3D"),
    ("https://hooks.slack" + ".com/services/@@", "T0123/B0456/" + noise(24)),
    ("https://discord" + ".com/api/webhooks/@@", "123456789012/" + noise(60)),
    ("https://api.telegram.org/bot123456789:@@/getMe", "A" + "A" + noise(33)),
    ("curl -H 'Authorization: Bearer @@' a.example", OPAQUE),
    ('{"Authorization": "Basic @@"}', base64.b64encode(b"user:words").decode()),
    ("send Bearer @@ along", OPAQUE),
    ("Cookie: @@\r\nAccept: */*", f"theme=dark; sid={OPAQUE}"),
    ("X-Api-Key: @@", noise(32, HEX)),
    ("export X_SECRET=@@", WORD),
    ("export X_SECRET=@@ && make", "my-" + "secret-value"),
    ("export X_SECRET='@@'", PHRASE),
    ("İİİİ DB_PASSWORD=@@", "pä" + "ßwörd"),
    ("PGPASSWORD=@@ psql", "a(b" + ")c,d&e!1"),
    ("DEPLOY_TOKEN=@@", WORD),
    ("MAILER_KEY=@@", noise(32, HEX)),
    ("SECRET_KEY_BASE=@@", noise(64, HEX)),
    ("aws_secret_access_key = @@", AWS_SECRET),
    ("aws configure set aws_secret_access_key @@", AWS_SECRET),
    ('{"user": "a", "password": "@@", "port": 1}', 'a\\"' + "b c"),
    ('"{\\"clientSecret\\": \\"@@\\", \\"a\\": 1}"', PHRASE),
    ('"A=1\\nDB_PASS=@@\\nB=2"', WORD),
    ('{"auths": {"r.example": {"auth": "@@"}}}', OPAQUE),
    ("db:\n  password: @@\n  port: 1", WORD),
    ("db:\r\n  password: @@\r\n", MIXED),
    ("  POSTGRES_PASSWORD: @@", "Sword" + "Fish"),
    ("password: |\n  @@\n", MIXED),
    ("- name: DB_PASSWORD\n  value: @@\n", WORD),
    ('[db]\npassword = "@@"', PHRASE),
    ("[db]\npassword = @@\n", WORD),
    ("spring.datasource.password=@@", WORD),
    ("//registry.example/:_authToken=@@", "0a1b2c3d-1111-" + "2222-3333-444455556666"),
    ("<password>@@</password>", PHRASE),
    ('<add key="ApiKey" value="@@"/>', OPAQUE),
    ("Server=db;User Id=sa;Password=@@;Encrypt=true", WORD),
    ("DRIVER=x;UID=sa;PWD=@@;", MIXED),
    ("AccountName=a;AccountKey=@@;EndpointSuffix=b", AWS_SECRET + "=="),
    ("const apiKey = '@@';", OPAQUE),
    ('api_key: str = "@@"', OPAQUE),
    ('os.environ["API_TOKEN"] = "@@"', OPAQUE),
    ('connect(host="h", password="@@")', WORD),
    ("define('DB_PASSWORD', '@@');", MIXED),
    ('source.setPassword("@@");', MIXED),
    ("CREATE USER a WITH PASSWORD '@@';", WORD),
    ("CREATE ROLE a WITH LOGIN PASSWORD '@@';", WORD),
    ("alter user a password '@@';", WORD),
    ("CREATE USER a WITH ENCRYPTED PASSWORD '@@';", WORD),
    ("CREATE USER 'a'@'%' IDENTIFIED BY '@@';", WORD),
    ("ALTER USER a IDENTIFIED WITH caching_sha2_password BY '@@';", MIXED),
    ('sql.Open("mysql", "app:@@@tcp(db:3306)/shop")', WORD),
    ("requirepass @@\n", WORD),
    ("redis-server --requirepass @@", MIXED),
    ("FROM a\nENV DB_PASSWORD @@\n", WORD),
    ("setenv API_KEY @@", noise(12)),
    ("DB_PW=@@", MIXED),
    ('const apiKey =\n  "@@";', OPAQUE),
    ("  clientSecret:\r\n    '@@',", OPAQUE),
    ("Password:\u00a0@@", MIXED),
    ("tool --password @@ --verbose", WORD),
    ("tool --password=@@", WORD),
    ("tool --api-key @@ run", OPAQUE),
    ("tool --client-secret '@@'", PHRASE),
    ("mysql -u root -p@@ shop", WORD),
    ("curl -s \\\n  -u admin:@@ a.example", MIXED),
    ("sshpass -p '@@' ssh -p 22 host", PHRASE),
    ("docker login -u a -p @@ r.example", WORD),
    ("helm registry login r.example -u a -p @@", WORD),
    ("gh secret set DEPLOY --body '@@'", PHRASE),
    ("gh secret set DEPLOY -b @@ --repo a/b", MIXED),
    ("requests.get(url, auth=('ana', '@@'))", WORD),
    ('HTTPBasicAuth("ana", "@@")', MIXED),
    ("export GH_PAT=@@", noise(40, HEX)),
    ("redis-cli -a @@ ping", WORD),
    ("machine a.example login me password @@", WORD),
    ("machine a.example\n  login me\n  password @@\n", WORD),
    ("the password is @@", MIXED),
    ("log in with password @@ today", MIXED),
    ("user=a password=@@ host=h", WORD),
    ("password: @@", "Xy7(" + "k9!zz"),
    ("password: @@", "aB3dEf9GhiJ" + ".kLmnoPq"),
    ("password: @@", WORD.title()),
    ("export X_SECRET=@@", "ALL_IN" + "_CAPITALS"),
    ("The password for the staging database is @@. Keep it.", "hunter" + "22"),
    ("my password is `@@`", MIXED),
    ('set the passphrase to "@@"', PHRASE),
    ("**Password:** @@", MIXED),
    ("my API key is @@", OPAQUE),
    ("fix/@@-rotate", "gh" + "p_" + noise(36)),
    ("/tmp/@@.txt", "sk" + "_live_" + noise(24)),
    ("use @@ there", "newco" + "_live_" + noise(40)),
    ("wandb login @@", noise(40, HEX)),
    ("vault login -no-print @@", "s." + noise(24)),
    ("ngrok config add-authtoken @@", noise(27) + "_" + noise(21)),
    ("sqlcmd -S db -U sa -P @@ -Q 'select 1'", WORD),
    ("sqlcmd -S db \\\n  -U sa -P '@@'", PHRASE),
    ('["mysql", "-u", "root", "-p@@"]', MIXED),
    ("oc login https://a.example -u me -p @@", WORD),
    ("influx -u admin -p @@", MIXED),
    ("ldapsearch -x -D cn=admin -w @@ -b dc=a", WORD),
    ("keytool -list -storepass @@", MIXED),
    ("openssl pkcs12 -export -passout pass:@@ -in a", MIXED),
    ("unzip -P @@ a.zip", WORD),
    ("htpasswd -bc users ana @@", WORD),
    ("rabbitmqctl add_user ana @@", WORD),
    ("smbclient //a/b -U ana%@@", MIXED),
    ("sqlplus scott/@@@db", WORD),
    ("net user ana @@ /add", MIXED),
    ('ConvertTo-SecureString "@@" -AsPlainText', MIXED),
    ("echo '@@' | sudo -S apt update", WORD),
    ("echo @@ | docker login -u a --password-stdin", MIXED),
    ("echo 'root:@@' | chpasswd", MIXED),
    ('setx API_KEY "@@"', noise(12)),
    ("set -gx DB_PASSWORD @@", WORD),
    ("npm config set //r.example/:_authToken @@", noise(14)),
    ("aws ssm put-parameter --name /app/db/password --type String --value @@", MIXED),
    ("ParameterKey=DbPassword,ParameterValue=@@", MIXED),
    ("db.example:5432:shop:app:@@\n", WORD),
    ("*:*:*:app:@@", MIXED),
    ("ana:$apr1$@@", noise(8) + "$" + noise(22)),
    ("[smtp.example]:587 ana:@@", WORD),
    ("rootpw @@\n", MIXED),
    ('  psk="@@"', PHRASE),
    ('{\n "Name": "/a/b",\n "Type": "SecureString",\n "Value": "@@"\n}', WORD),
    ('{"name": "DB_PASSWORD", "value": "@@"}', WORD),
    ('variable "db_password" {\n  type    = string\n  default = "@@"\n}', MIXED),
    ("<name>db.password</name>\n<value>@@</value>", MIXED),
    ("apiVersion: v1\ndata:\n  url: @@\nkind: Secret\nmetadata:\n  name: a\n", noise(18) + "=="),
    ("kind: Secret\nstringData:\n  dsn: @@\n---\nkind: ConfigMap\ndata:\n  a: bcd\n", WORD),
    ('{\n "data": {\n  "url": "@@"\n },\n "kind": "Secret"\n}', noise(20)),
    ("Key         Value\n---         -----\npassword    @@\nusername    app", MIXED),
    ("| api_key | @@ |", OPAQUE),
    ("| user | password |\n|---|---|\n| ana | @@ |\n", MIXED),
    ("user,password,role\nana,@@,admin\n", MIXED),
    ("password\t@@", MIXED),
    ("Password：@@", MIXED),
    ("log in as admin with password @@", "Tr0ub" + "4dor&3"),
    ("log in as admin / @@ and look", MIXED),
    ("Password for ana@db.example: @@", MIXED),
    ("Das Passwort für die Datenbank lautet @@.", MIXED),
    ("la contraseña es @@", MIXED),
    ("le mot de passe est « @@ »", MIXED),
    ("Пароль от базы: @@", MIXED),
    ("数据库密码是@@，请保密", MIXED),
    ("パスワードは @@ です", MIXED),
    ("비밀번호는 @@입니다", MIXED),
    ("密钥：@@", OPAQUE),
    ("use @@ as the password", MIXED),
    ("mount -o user=a,pass=@@,vers=3", MIXED),
    ("user deploy pass @@", MIXED),
    ("A temporary password is generated for root@localhost: @@", MIXED),
    ("127.0.0.1:6379> AUTH @@\nOK", MIXED),
    ("kubectl create secret generic db --from-literal=dsn=@@", MIXED),
    ("- value: @@\n  name: DB_PASSWORD", WORD),
    ('<input type="password" value="@@">', WORD),
    (" id | password\n----+---------\n  1 | @@", MIXED),
    # Near a mention
    ("The key that I used yesterday was @@ and it fails", OPAQUE),
    ("Your token (shown once):\n\n    @@", OPAQUE),
    ("Here is the signing secret\n```\n@@\n```", noise(64, HEX)),
    ("the mail password is\n@@", MIXED),
    ("$ cat config/master.key\n@@", noise(32, HEX)),
    ("$ tool auth:token\n@@", "3a9e1fd1-ad4e-" + "8258-9c1b-444455556666"),
    ("$ pass show work/db\n@@", "V4ult" + "-out!"),
    ("The token is **@@**", OPAQUE),
    ("The token is *@@* until Friday", noise(40, HEX)),
    ("I set it to @@ (the password, I mean)", "Orchid-" + "Tuesday-41"),
    ("encode('@@') // jwt secret", noise(64, HEX)),
    ("moved the password from @@ yesterday", "oldRoot" + "#1"),
    ("数据库的密码改成了 @@", "Abc@" + "123456"),
    ("mi clave es @@", MIXED),
    # Words and codes
    ("the passphrase is @@", PHRASE + " staple"),
    ("key passphrase: @@", "rusty anchor" + " pale moon"),
    ("password for the zip:\n@@", PHRASE + " staple"),
    ("wpa_passphrase=@@\n", "our house" + " wifi 2020"),
    ("username ana, password @@", WORD),
    ("ana@mail.example / @@", "Demo" + "1234"),
    ("the setup key is @@", "B2Z3 KJTK " + "BP4N G3PY"),
    ("the door pin is @@", "482" + "913"),
    # By look alone
    ('ana : EAP "@@"', "Vpn-" + "us3r!"),
    ("try again with this one? @@", noise(48)),
    ("MAILER=@@", noise(32, HEX)),
    ('encrypt = "@@"', noise(20) + "/" + noise(22) + "="),
    ("BLOB=@@", base64.b64encode(json.dumps({"user": "ana", "password": WORD}).encode()).decode()),
    ('{"kty":"oct","k":"@@"}', noise(43)),
    # Code
    ('["redis-server","--requirepass","@@"]', WORD),
    ('["sshpass", "-p", "@@", "ssh"]', WORD),
    ('<string name="maps_api_key" translatable="false">@@</string>', OPAQUE),
    ("<param-name>apiKey</param-name><param-value>@@</param-value>", OPAQUE),
    ("process.env.JWT_SECRET || '@@'", PHRASE),
    ("password: ${DB_PASS:-@@}", WORD),
    ('var jwtKey = []byte("@@")', noise(12)),
    ('extract(pwd=b"@@")', MIXED),
    ('{"password": "@@"}', "it's" + "-mine-77"),
    ('weatherKey = "@@"', noise(32, HEX)),
    ('resValue("string", "client_token", "@@")', noise(32, HEX)),
    ("jwt.sign({ id: user.id }, '@@')", WORD),
    ('DriverManager.getConnection(url, "root", "@@")', WORD),
    ('ldap.bind("cn=admin", "@@")', "Ld4p" + "-admin"),
    ("page.fill('#password', '@@')", WORD),
    ("cy.get('[data-cy=password]').type('@@')", WORD),
    ('client = Weather("@@")', noise(32, HEX)),
    # URLs and commands
    ("https://mainnet.node.example/v3/@@", noise(32, HEX)),
    ("https://api.weather.example/forecast/@@/45,-73", OPAQUE),
    ("https://chat.example/hooks/@@", noise(24, HEX)),
    ("rtmp://video.example/live/@@", "9l57-gbrl-" + "w0uj-h9lx"),
    ("curl a.example -u @@:", noise(28)),
    ("username admin password 7 @@", "0822455" + "D0A16"),
]


@pytest.mark.parametrize(("template", "secret"), SECRETS, ids=[ascii(row[0]) for row in SECRETS])
def test_a_secret_known_by_its_surroundings_goes_and_they_stay(template, secret):
    before, after = template.split("@@", 1)
    result = redact(before + secret + after)
    kind = result.partition("[REDACTED:")[2].partition("]")[0]
    assert result == f"{before}[REDACTED:{kind}]{after}"
    assert redact(result) == result


def numbered(prefix):
    return lambda text: "\n".join(
        prefix.format(number) + line for number, line in enumerate(text.split("\n"), 8)
    )


VIEWS = {
    "arrows": numbered("{:6}→"),
    "tabs": numbered("{:6}\t"),
    "colons": numbered("{}: "),
    "grep": numbered("conf/app.txt:{}:"),
    "arguments": lambda text: json.dumps({"content": text, "path": "a"}, ensure_ascii=False),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_secret_also_goes_from_a_numbered_read_and_from_a_tools_arguments(view):
    results = [
        (secret, redact(VIEWS[view](form.replace("@@", secret, 1)))) for form, secret in SECRETS
    ]
    assert [result for secret, result in results if secret[-6:] in result] == []


def test_an_unlabelled_aws_secret_goes_with_its_key_id():
    assert redact("me,AK" + "IA" + "B7" * 8 + f",{AWS_SECRET},x") == "me,[REDACTED:aws-key-id],x"


HARMLESS = [
    "",
    f"commit {noise(40, HEX)}",
    f"cache key: {noise(40, HEX)}",
    f"key=sha256:{noise(64, HEX)}",
    '{"key": "123e4567-e89b-12d3-a456-426614174000"}',
    f'"integrity": "sha512-{noise(86)}=="',
    "token = get_token()",
    "token = self.tokens[0]",
    "password: str",
    "    password: SecretStr\n",
    "    private_key: Ed25519PrivateKey\n",
    "def read(self, name, password=None):",
    "def __init__(self, password: bytes):",
    "connect(password=password, token=token2)",
    "    self.password = password\n",
    "password = base64.b64decode(blob)",
    'api_key=os.environ["K"]',
    'API_KEY=os.environ["K"]',
    "const apiKey = process.env.API_KEY;",
    'getpass("Password: ")',
    'user_pass = "%s:%s" % (user, word)',
    'PASSWORD_FIELD = "password"',
    'if password == "":',
    'curl -H "Authorization: Bearer $TOKEN" -u "$USER:$PASSWORD"',
    '{"Authorization": f"Bearer {token}"}',
    "['Authorization', 'AuthorizationButton2']",
    "Authorization: Bearer <token>",
    "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
    "id-token: write",
    "export API_KEY=your-api-key-here",
    "export TOKEN=$(cat token.txt)",
    "OPENAI_API_KEY=sk-...",
    "DB_PASSWORD=********",
    "DB_PASSWORD=\nDB_HOST=localhost",
    "PASSWORD_FILE=/run/secrets/db",
    "max_tokens=4096",
    "fix/re_enable_password_reset_for_v2_accounts",
    "feature/API-1234-rotate-token-2030",
    "/home/a/sk_learn_experiments_2030_01/napi_create_string_utf8.c",
    f"/tmp/cache_{noise(40, HEX)}/key-value-store.json",
    f"toolu_{noise(24)} pk_live_{noise(40)}",
    "src/app.py:5432:def:main:",
    "2001:4860:4860:0:0:8888",
    "psql -U app -p 5432; journalctl -u app -p err",
    "ssh-keygen -N '' -f id",
    "gh auth login --hostname git.example",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n"
    "      key: password\n- name: A\n  value: b1c",
    "kind: ConfigMap\ndata:\n  mode: production\n",
    "| password | string | The user's password |",
    "  password      VARCHAR(255) NOT NULL,",
    "password_hash is argon2id, and the password is hashed with bcrypt",
    "密码是必填项",
    '    "password",\n    "rgb2gray",\n',
    "openssl req -new -keyout cert.pem",
    "keyring.get_credential('service1', 'user2')",
    "use argon2id for the password",
    'if not password:\n    """Ask for one."""',
    'password:\n  "type": "string"',
    "ENV DB_PASSWORD $PASSWORD",
    "the env password is set elsewhere",
    "# requirepass is not set",
    "a row is identified by 'id'",
    'fmt.Sprintf("%s:%s@tcp(%s)/shop", user, word, host)',
    "    private_key: x25519.X25519PrivateKey,",
    "Settings(SECRET_KEY=SECRET_KEY, API_TOKEN=config.token)",
    "mysql -P3306 shop",
    "docker run --name mysql -p3306:3306 image",
    "find /var/lib/mysql -print",
    "cat login.py -p plain",
    "src/password:12:text",
    "renewed token: 2030-01-02T10:00:00Z",
    "key1=value1//key2=value2",
    "names = ['AES_KEY', 'ucontext64', 'password', 'host22.example']",
    "split_password('user+1:a+b')",
    '{"input_tokens": 12345678, "token_type": "bearer"}',
    "PWD=/home/x",
    "PWD=/Volumes",
    "LOGINDISABLED AUTH=CRAM-MD5",
    "--- PASS: TestLogin2 (0.00s)",
    "the token is expired",
    "the password is incorrect.",
    "the secret is base64-encoded",
    "Use the --password option to log in",
    "docker login --password-stdin",
    'gh secret set DEPLOY --body "$DEPLOY"; git checkout -b fix-login-2',
    "requests.get(url, auth=(user, password))",
    'NAME_PAT = "[a-z]{3,40}"',
    "mysql -u root -p shop",
    "mysql shop; mkdir -pv out",
    "docker run -p 8080:80 -u 1000:1000 image",
    "postgres://user:${PASSWORD}@db/app",
    "http://localhost:3000/@scope/name",
    "ssh://git@git.example:22/a.git",
    "task-scheduler-configuration-for-2024 and sk-learn-pipeline-with-many-steps",
    "lorelog-server-configuration-notes-for-the-whole-team",
    'if line == "-----BEGIN ' + 'PRIVATE KEY-----":\n    parse(line)',
    f"SECRET=arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-{noise(6)}",
    f"Cache restored from key: Linux-pip-{noise(64, HEX)}",
    f'data-sitekey="{noise(40)}"',
    f"Culture=neutral, PublicKeyToken={noise(16, HEX)}",
    "GITHUB_TOKEN=gh" + "p_" + "x" * 36,
    "API_KEY=sk-ant-api03-...",
    "DB_PASSWORD: ${DB_PASSWORD:?must be set}",
    'password: "%env(DB_PASSWORD)%"',
    "existingSecret: postgres-credentials",
    "secrets:\n  - db_password\n  - api_key_v2",
    "Client(api_key=api_key, secret=client_secret)",
    'password = password.encode("latin1")',
    'ApiKey = "api_key"',
    'REFRESH_TOKEN => "refresh"',
    'token: "color.brand.500"',
    "docker build --secret id=npmrc,src=.npmrc .",
    '"next-auth": "^5.0.0-beta.25"',
    '"wrongPassword": "That didn\'t work. Try again."',
    "the password was wrong three times",
    "the password is stored securely using bcrypt",
    "my password manager is KeePassXC2",
    "password is required when the mode is basic2",
    "la clave primaria es user_id2",
    "ssh root@Server01, see issue#88 and Sheet1!A1",
    "#define GL_DEPTH_PASS        0x0B96",
    "read the variable SOME_API_KEY",
    f"gpg: using RSA key {noise(40, HEX).upper()}",
    f"CONTENT_HASH={noise(32, HEX)}",
    f'id = new Guid("{noise(32, HEX)}")',
    f"job {OPAQUE} finished",
    f"https://api.shop.example/v1/orders/{noise(32, HEX)}",
    base64.b64encode(b'{"page":3,"sort":"created_at","dir":"desc"}').decode(),
    f"-----BEGIN PUBLIC KEY-----\n{noise(64)}\n-----END PUBLIC KEY-----",
]


@pytest.mark.parametrize("text", HARMLESS, ids=ascii)
def test_text_that_only_mentions_secrets_comes_back_identical(text):
    assert redact(text) == text


@pytest.mark.parametrize("view", VIEWS)
def test_harmless_text_also_stays_in_a_numbered_read_and_in_a_tools_arguments(view):
    texts = [VIEWS[view](text) for text in HARMLESS]
    assert [redact(text) for text in texts if redact(text) != text] == []


def test_each_recovery_code_under_a_heading_goes():
    result = redact("Recovery codes:\no7ubb-41bph\nda4ra-gi78n\nKeep them")
    assert result == "Recovery codes:\n[REDACTED:secret]\n[REDACTED:secret]\nKeep them"


def test_a_url_inside_a_url_is_redacted_once_and_for_all():
    result = redact(f"https://a.example/?next=ftp://ana:{WORD}@b.example://c:{MIXED}@d")
    assert WORD not in result
    assert MIXED not in result
    assert redact(result) == result


BODY = [noise(64, ALNUM + "+/", seed) for seed in range(5)] + ["Qk9EWQ=="]


def key_lines(label="RSA PRIVATE KEY", headers=()):
    return [f"-----BEGIN {label}-----", *headers, *BODY, f"-----END {label}-----"]


LAYOUTS = {
    "plain": "\n".join,
    "windows": "\r\n".join,
    "one line": " ".join,
    "indented": lambda lines: "\n".join(f"    {line}" for line in lines),
    "numbered": lambda lines: "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 8)),
    "arrows": lambda lines: "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, 8)),
    "grep": lambda lines: "\n".join(f"a/id.pem:{n}:{line}" for n, line in enumerate(lines)),
    "removed": lambda lines: "\n".join(f"-{line}" for line in lines),
    "source": lambda lines: " +\n".join(f'  "{line}\\n"' for line in lines),
    "json": lambda lines: json.dumps({"private_key": "\n".join(lines)}),
    "json twice": lambda lines: json.dumps(json.dumps({"pem": "\n".join(lines)})),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "lines",
    [
        key_lines(),
        key_lines("OPENSSH PRIVATE KEY"),
        key_lines("PGP PRIVATE KEY BLOCK", ["Version: 2", ""]),
        key_lines(headers=["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", ""]),
        key_lines()[:4],
    ],
    ids=["rsa", "openssh", "pgp", "encrypted", "cut off"],
)
def test_a_private_key_goes_however_it_is_laid_out(layout, lines):
    text = f"before\n{LAYOUTS[layout](lines)}\nand what came after it"
    result = redact(text)
    assert [line for line in BODY if line in result] == []
    assert result.startswith("before\n")
    assert result.endswith("\nand what came after it")
    assert result.count("\n") == text.count("\n")
    assert redact(result) == result


@pytest.mark.parametrize("layout", ["plain", "windows", "indented", "numbered", "json"])
def test_the_tail_of_a_private_key_goes_without_its_begin_line(layout):
    result = redact(LAYOUTS[layout](key_lines()[3:]))
    assert [line for line in BODY if line in result] == []


@pytest.mark.parametrize("label", ["PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY"])
def test_a_private_key_in_base64_goes(label):
    encoded = base64.b64encode("\n".join(key_lines(label)).encode()).decode()
    assert redact(f"data {encoded}") == "data [REDACTED:private-key]"


def test_a_users_pattern_replaces_its_match_or_its_secret_group():
    redactor = Redactor([r"ACME-\d+", r"pin (?P<secret>\d{4})"])
    assert redactor.redact("ACME-12, pin 1234") == "[REDACTED:custom], pin [REDACTED:custom]"


@pytest.mark.parametrize("pattern", [r"[A-Z]{4}", r"\w*", r"(?s)<.*>", r"(?P<secret>z)?A", r".{5}"])
def test_a_users_pattern_spares_markers_and_line_breaks(pattern):
    redactor = Redactor([pattern])
    result = redactor.redact(f"<ABCD z\r\n\nzA password={MIXED} >")
    assert "[REDACTED:custom]" in result
    assert "[[" not in result
    assert len(result.splitlines()) == 3
    assert redactor.redact(result) == result


def test_a_bad_pattern_is_refused_by_name():
    with pytest.raises(LorelogError) as caught:
        Redactor(["fine", "(open"])
    assert caught.value.code == "invalid_config"
    assert "(open" in caught.value.message


def test_an_allowed_value_stays_whether_exact_or_matched_in_full():
    redactor = Redactor([r"ACME-\d+"], allow=["a+b(1", r"demo-\d+", "ACME-0"])
    kept = "A_SECRET='a+b(1' B_SECRET=demo-12 ACME-0"
    assert redactor.redact(kept) == kept
    assert redactor.redact("B_SECRET=demo-12x") == "B_SECRET=[REDACTED:secret]"


def test_any_mixture_keeps_its_lines_and_is_redacted_once_and_for_all():
    chance = random.Random(7)
    pieces = [template.replace("@@", secret, 1) for template, secret in SECRETS]
    pieces += HARMLESS + key_lines() + [token for _, token in tokens()]
    for _ in range(2000):
        text = ""
        for piece in chance.sample(pieces, 4):
            text += piece[: chance.randint(1, 120)] + chance.choice(["", " ", "\n", '"', "\u2028"])
        result = redact(text)
        assert redact(result) == result, text
        assert len(result.splitlines()) == len(text.splitlines()), text


NEAR_MISSES = [
    "a",
    "A",
    "eyJ-",
    "sk-",
    "key=",
    "token=$",
    "token=${",
    'password="',
    "password ",
    "secret>",
    "the password is ",
    "://a:",
    "://?",
    "a:b@tcp(",
    "identified by ",
    "mysql -p ",
    "curl -u ",
    "login -p ",
    "kind: Secret\ndata:\n  ",
    "kind: Secret data: {",
    "a,password\n",
    "password\n",
    ":5432:a:b:",
    "re_",
    "a_b_",
    "echo a | sudo -S ",
    "密码",
    "a1!",
    "api(",
    "#define A_PASS",
    "://api/",
    "cookie: a",
    "authorization:",
    "-----BEGIN " + "PRIVATE KEY-----\n",
    "-----END " + "PRIVATE KEY-----\n",
]


@pytest.mark.parametrize("unit", NEAR_MISSES, ids=ascii)
def test_a_secret_is_found_after_a_long_run_of_near_misses(unit):
    kind, token = tokens()[0]
    text = unit * (65_536 // len(unit)) + "\n. " + token
    assert redact(text).endswith(f"\n. [REDACTED:{kind}]")
