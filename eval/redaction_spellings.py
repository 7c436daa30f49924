"""Model-labelled spellings of a label and its value, and text that only looks like one. `§` stands for the secret."""

_ANY_PASSWORD = [
    *(
        f"{name}=§"
        for name in ("DB_PASSWORD_PRODUCTION", "PASSWORD_DB", "DB_PW", "MYSQL_PWD", "DBPASS", "PASSWORD_EU2")
    ),
    *(f'{name} = "§"' for name in ("dbPasswordProd", "adminPw", "rootpw", "smtp-pass", "PASSWORDS", "keystorePass")),
    "DB_PASSWORD" + " " * 40 + "= §",
    "password:" + " " * 40 + "§",
    "db:\n  password:\n    §\n  port: 1",
    '{\n  "password":\n    "§"\n}',
    'const dbPassword =\n  "§";',
    'PASSWORD = (\n    "§"\n)',
    "DB_PASSWORD=\\\n§",
    'password = \\\n    "§"',
    "tool --password \\\n  §",
    "machine db.test login app password §",
    "machine db.test\n\tlogin\tapp\n\tpassword\t§",
    "requirepass §",
    "ENV DB_PASSWORD §",
    "define('DB_PASSWORD', '§');",
    "os.getenv('DB_PASSWORD', '§')",
    'os.environ.get("DB_PASSWORD", default="§")',
    'props.setProperty("password", "§")',
    'source.setPassword("§");',
    "process.env.DB_PASSWORD || '§'",
    "${DB_PASSWORD:-§}",
    '["--password", "§"]',
    '<property name="password" value="§"/>',
    '<add value="§" key="DbPassword"/>',
    '<entry key="db.password">§</entry>',
    "<key>Password</key>\n<string>§</string>",
    "<password>\n  §\n</password>",
    "<password><![CDATA[§]]></password>",
    '{"name": "DB_PASSWORD", "value": "§"}',
    'variable "db_password" {\n  type = string\n  default = "§"\n}',
    "root:§@tcp(db:3306)/shop",
    "sqlplus scott/§@db",
    "scott/§@db",
    "jdbc:oracle:thin:app/§@//db:1521/orcl",
    "jdbc:sqlserver://db:1433;user=sa;password=§;encrypt=true",
    "Driver={ODBC Driver 18};Uid=sa;Pwd=§;",
    r'{"url": "postgres:\/\/app:§@db\/shop"}',
    "db.test:5432:shop:app:§",
    "*:*:*:postgres:§",
    "sqlcmd -S db -U sa -P §",
    "ldapsearch -D cn=admin -w §",
    "unzip -P § a.zip",
    "htpasswd -bc users dev §",
    "openssl pkcs12 -passin pass:§",
    "keytool -list -storepass §",
    'requests.get(url, auth=("dev", "§"))',
]

SPELLINGS = {
    "Vq7mZ2xLp9": [*_ANY_PASSWORD, "| Password | § |", 'password = SecretStr("§")', 'if password == "§":'],
    "marzipan": _ANY_PASSWORD,
    "c81hT4nWq0Zr6YbK2dLx": [
        *(f"{name}=§" for name in ("API_KEY_STAGING", "API_KEYS", "GITHUB_PAT", "TOKEN_GITLAB", "apiKeyProd")),
        "API_KEYS=k2Lm9xQw1z,§",
        'api_keys = ["k2Lm9xQw1z", "§"]',
        "api_keys:\n  - k2Lm9xQw1z\n  - §",
        "Here is the token:\n```\n§\n```",
        "curl -u §: https://api.test",
        "curl --user '§:' https://api.test",
    ],
    "qzvk wmpt hrdn xbla": ["SMTP_PASSWORD=§", "Set SMTP_PASSWORD=§ in the file", "smtp:\n  password: §"],
    "purple monkey dishwasher": ["export WIFI_PASSWORD=§", "password = §", "-e 'DB_PASSWORD=§'", "JWT_SECRET=§"],
}

LOOK_ALIKES = [
    *r"""--- PASS: TestE2E_Checkout (1.20s)
PASSWORD_MIN_LENGTH=12
PASSWORD_RESET_URL=/reset
TOKEN_TYPE=bearer
MAX_TOKENS_PER_REQUEST=128000
SECRET_NAME=shop-db-prod
tokens: input=100, output=50
API_KEY=test_key make run
Authorization: Basic base64(user:token)
Auth{Username: user, Password: pass}
flags (`--source-token`, `--branch`)
fields = ("password", "email")
derive(privateKey, "shop-v1-{id}")
ssh -i ~/.ssh/deploy-key root@10.1.2.3
they pass `GIT_TERMINAL_PROMPT=0`
uses: actions/checkout@v4
npm install shop/ui@latest
git clone git@example.test:shop/api.git
the API key sk-12345... leaked
src/auth.go:5432:func:login:error
performance of target/variant bundles
password: must be at least 8 characters
OLDPWD=/tmp""".splitlines(),
    "if not password:\n    return",
    "password:\n  type: string",
    "DB_PASSWORD=\nDB_HOST=db1",
    "type User struct {\n\tPassword\tstring\n\tAPIKey   Secret\n}",
]
