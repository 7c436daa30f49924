"""Secrets known by their place: in a URL, a connection string, a header or a command line."""

import re

from ingest.masking.labels import Span
from ingest.masking.looks import is_placeholder, is_random

_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\n){0,300}?\s"
_ARGUMENT = r"""(?:"([^"\n]+)"|'([^'\n]+)'|\\?["']?+([^\s"'`\\;|)]+)(?<!:))"""
_READS_A_SECRET = (
    r"[^\n|;&]{0,200}?(?:\bsudo (?:-\w+ ){0,3}-[a-z]?S|--(?:password|passphrase)-(?:stdin|fd)|--with-(?:token|api-key)"
    r"|passwd\b|\bsecrets? (?:set|put|create)\b)"
)
_WORD_START = r"(?:(?<![\w.-])|(?<=\\n))"
_ORACLE_PASSWORD = r"""(?:\\?"([^"\n]{1,64}?)\\?"|([^\s/@"']{1,64}+))"""
_USER_AND_PASSWORD = (
    r"""(?i:auth ?[=:] ?[(\[]|(?:(?:basic|digest)auth|credentials?|\.login|getconnection)\()"""
    r"""(?:[^,()\n]{1,200}, ?){1,2}["']([^"'\n]{1,200})["'][)\]]"""
)


def _flag(flag: str) -> str:
    """A program, and the argument of one of its flags."""
    return rf"{_WORD_START}[\w.-]{{2,20}}+(?= ){_ARGUMENTS}(?:{flag})(?!-){_ARGUMENT}"


# The triggers, and a pattern whose last group is the secret.
PATTERNS = {
    r":// :\/\/ :\\/\\/": r":\\{0,2}/\\{0,2}/(?:((?<!ssh://)(?=[\w-]{0,60}\d)[\w-]{24,256}+)(?::|:x-oauth-basic)?"
    r"|[^\s/:\"'<>\[]{0,128}+:(?!\d{1,5}(?:[/,\\]|[?#;][^\s@]{0,256}?[=/]))"
    r"([^\s/\"'<>]{1,256}|[^\s@\"'<>]{1,64}))@[\w\[$<{/%(]",
    "%3a%2f%2f": r"(?i:%3a%2f%2f[\w.-]{0,64}%3a((?:(?!%40|%2f)[\w.%!~*-]){1,256})%40)",
    "jdbc:oracle:": r"jdbc:oracle:\w{1,8}:[\w$#]{1,64}/" + _ORACLE_PASSWORD + "@",
    "sqlplus sqlldr expdp impdp rman userid=": _WORD_START
    + r"(?:(?i:userid=)|\w{4,7}(?= )"
    + _ARGUMENTS
    + r")[\"']?[\w$#]{1,64}/"
    + _ORACLE_PASSWORD
    + r"(?:@|(?<!\.sql)(?![^\s\"']))",
    "hooks.slack.com/": r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/-]{16,})",
    "/api/webhooks/": r"/api/webhooks/(\d{6,}/[\w-]{16,})",
    ".office.com/webhook": r"\.office\.com/webhook(?:b2)?/([\w@/-]{16,})",
    "/bot/v2/hook/": r"/bot/v2/hook/([\w-]{16,})",
    "/webhook/send?key=": r"/webhook/send\?key=([\w-]{16,})",
    ":aa": r"(?<=\d{8}):(AA[\w-]{30,})",
    "sig=": r"(?<=[?&;])sig=([\w%+/=-]{20,})",
    "signature=": r"(?i:signature)=([\w%+/=-]{20,})",
    "bearer": r"(?i:bearer) +(?=[\w.~+/-]{0,60}\d)([\w.~+/-]{12,}(?<!\.)=*)",
    "authorization": r"(?i:authorization[\\\"'\]]{0,8} ?[:=,] ?[\\\"'`]{0,8}(?:bearer|basic|token|bot|api-?key) +)"
    r"(?![a-z]{1,14}(?![\w.~+/=-]))([\w.~+/:|-]{4,}(?<!\.)=*)(?![\w(])",
    "mysql mariadb": r"[\w-]{5,14}(?= )" + _ARGUMENTS + "-p" + _ARGUMENT,
    "sshpass": r"sshpass +-p *" + _ARGUMENT,
    "redis-cli valkey-cli": _flag("-a +|(?i:auth) +"),
    "sqlcmd osql isql bcp mosquitto_ ipmitool": _flag("-P *"),
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd": _flag("-w +"),
    "unzip zip": _flag("-P +"),
    "7z unrar": _flag("-p"),
    "cqlsh rabbitmqadmin nxc crackmapexec": _flag("-p +"),
    "smbclient rpcclient": _flag(r"(?:-U *|--user[ =])[\"']?[^\s%]{1,99}%"),
    "htpasswd": r"htpasswd(?= +(?:-\w+ +){0,3}-\w{0,4}b)(?: +[^\s|;&>]{1,200}){2,7} +(?![|;&>#])" + _ARGUMENT,
    "convertto-securestring": r"(?i:convertto-securestring +(?:-string +)?)(?!-)" + _ARGUMENT,
    "/user:": r"/user:\S{1,99} +(?![/*])" + _ARGUMENT,
    "lftp": _flag(r"-u +[\"']?[^\s,]{1,99},"),
    "vault": r"vault (?:login|operator unseal) +(?=[\w.+/-]{0,60}\d)([\w.+/-]{12,}=*)",
    "creds credentials": r"(?i:cred\w{1,8})(?::| are| is) +[\w.@-]{1,64}(?: / |:|/)"
    r"(?=\S{0,30}\d)(?![\w-]*[./]\w)(\S{5,99}[^\s.,])",
    "ssh-keygen": _flag("-[NP] +"),
    "-keychain": r"-keychain" + _ARGUMENTS + "-p +" + _ARGUMENT,
    "rabbitmqctl": _flag(r"(?:add_user|change_password) +\S{1,99} +"),
    "mysqladmin": _flag("-p|password +"),
    "openssl": _flag(r"-k +|-pass(?:in|out|word)? +[\"']?pass:"),
    "login mongo": r"(?:(?:(?<=docker )|(?<=podman )|(?<=az )|(?<=oc )|(?<=cf )|(?<=registry ))login"
    r"|mongo[a-z]{0,7}(?= -| \S{0,12}:/))" + (_ARGUMENTS + "-p +" + _ARGUMENT),
    # With no password after the colon, the user name is the key.
    "curl": _flag(
        r"(?:-[a-zA-Z]{0,4}[uU] *|--(?:proxy-)?user[ =])\\?[\"']?"
        r"(?:(?=[\w.-]{0,60}\d|[\w-]{16})(?=[\w.-]{8,200}:(?:[Xx]|api_token)?(?![^\s\"'\\]))|[^\s:\"']{0,99}:(?![\"']?\s))"
    ),
    "echo printf": r"(?:echo(?: -[ne])?|printf(?: [\"']?%s(?:\\n)?[\"']?)?) +" + _ARGUMENT + r" *\|" + _READS_A_SECRET,
    "<<<": r"(?:(?<=-stdin )|(?<=--with-token ))<<< *" + _ARGUMENT,
    "identified": r"(?i:identified (?:with \w{1,40} )?by) +(?:'([^'\n]+)'|\"([^\"\n]+)\"|(?=[\w#$]{0,30}\d)([\w#$]{6,}))",
    "basicauth digestauth credential( credentials( .login( auth getconnection(": _USER_AND_PASSWORD,
}


SECRET_SET = f"secret set{_ARGUMENTS}(?:--body|-b|--value)[ =]{_ARGUMENT}"

HTTPIE = r"https? (?:[^\n|;&]{0,99} )?(?:-a|--auth)[ =][\"']?[^\s:]{1,99}:" + _ARGUMENT
_GO_DSN = re.compile(r"(?<![^\s\"'`=(])[\w.-]{1,64}:(?!//)([^\s\"'`]{1,128})\Z")
_ORACLE_DSN = re.compile(r"(?<![^\s\"'`=(])[A-Za-z][\w$#]{0,29}/([^\s/@\"'`]{3,64})\Z")
_BARE_DSN = re.compile(r"(?<![^\s\"'`=(])(?!mailto|npm|sip)[A-Za-z][\w.-]{0,63}:([^\s/@\"'`]{6,64})\Z")
_GO_ADDRESS = re.compile(r"@(?:(?:tcp[46]?|unix|cloudsql)?\(|/\w)")
# What follows `@` in a package's or an image's name is a version.
_HOST = re.compile(
    r"@(?://)?(?!(?:v\d+|latest|next|main|master|stable|beta|alpha|canary|nightly|HEAD|sha\d+|dev|develop|release"
    r"|[0-9a-f]{7,40})\b)(?:[A-Za-z][\w.-]{0,99}+|\d+(?:\.\d+){3})(?P<service>:\d{2,5}\b|/\w)?"
)
_CONNECTS = re.compile(r"(?i)(?:conn(?:ect(?:ion)?)?|dsn|oracle|sql|db|database|url)\w*\W{1,6}\Z")


def before_at_sign(text: str, at: int) -> list[Span]:
    """The password in a connection string that has no scheme: `app:x@tcp(db)/shop`, `scott/x@db`."""
    if not at or text[at - 1] in " \n\t\"'`(@":
        return []
    first = max(0, at - 200)
    if _GO_ADDRESS.match(text, at) and (found := _GO_DSN.search(text, first, at)):
        return [] if is_placeholder(found[1]) else [found.span(1)]
    host = _HOST.match(text, at)
    found = host and (_ORACLE_DSN.search(text, first, at) or _BARE_DSN.search(text, first, at))
    if not host or not found or is_placeholder(found[1]):
        return []
    is_file = re.search(r"\.[a-z]{1,4}$", found[1])
    announced = (host["service"] or "").startswith(":") or _CONNECTS.search(text, first, found.start())
    if announced or (is_random(found[1], 6) and not is_file) or found[0].startswith(("scott/", "sys/")):
        return [found.span(1)]
    return []


PORTS = (":*:", *(f":{number}" for number in range(100, 1000)))
_POSTGRES_PORT = re.compile(r":(?:\*|\d?[56][45]\d\d):")
_PGPASS = re.compile(r":(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}|\*):(?:[A-Za-z_][\w.@-]{0,62}|\*):([^\s\"'`]+)")
_PGPASS_HOST = re.compile(r"(?:(?<![^\s\"'`])|(?<=\\n))(?![\w.-]+\.(?:py|[jt]sx?|go|rs|log|txt|md|json)\Z)[\w.*-]+\Z")


def pgpass(text: str, at: int) -> list[Span]:
    """The last field of `host:port:database:user:password`."""
    if not (entry := _PGPASS.match(text, at)) or not _PGPASS_HOST.search(text, max(0, at - 100), at):
        return []
    if not _POSTGRES_PORT.match(text, at) and not is_random(entry[1], 6):
        return []
    ipv6 = re.fullmatch(r"[0-9a-f:/]+", entry[0][:60])
    return [] if ipv6 or is_placeholder(entry[1]) else [entry.span(1)]


_COOKIES = re.compile(r"cookie[\\\"']{0,8}(?:: ?| = | |=)[\\\"']{0,8}(?=[\w.-]{1,64}=)", re.I)
_COOKIE = re.compile(r"(?:; ?)?([\w.-]{1,64})=([^\s;\"'`\\]*)")


def cookies(text: str, at: int) -> list[Span]:
    header = _COOKIES.match(text, at)
    if not header:
        return []
    spans, position = [], header.end()
    for _ in range(64):
        if not (cookie := _COOKIE.match(text, position)):
            break
        name, value, position = cookie[1].lower(), cookie[2], cookie.end()
        sensitive = len(value) >= 12 or re.search("sess|sid|auth|token|jwt|srf", name)
        if sensitive and not is_placeholder(value) and (name not in ("path", "domain") or len(value) > 200):
            spans.append(cookie.span(2))
    return spans
