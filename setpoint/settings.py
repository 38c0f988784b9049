"""Every setting comes from the environment; docs/configuration.md lists them."""

import ssl
from datetime import timedelta
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from setpoint.file_storage import file_storage
from setpoint.home import data_folder, private_file, stored_secret
from setpoint.operations.logs import without_links
from setpoint_sdk.certificates import authority_file, trusting_context

django_stubs_ext.monkeypatch()

env = environ.Env()
HOME = data_folder()
# The wheel carries templates and static files inside this package; a checkout has them beside it.
PACKAGE = Path(__file__).parent
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent

DEBUG = False
SECRET_KEY = env.str("SETPOINT_SECRET_KEY", "") or stored_secret(HOME / "secret-key")
ENCRYPTION_KEY = env.str("SETPOINT_ENCRYPTION_KEY", "") or stored_secret(HOME / "encryption-key")
ALLOWED_NETWORKS = [
    ip_network(network.strip(), strict=False) for network in env.list("SETPOINT_ALLOWED_NETWORKS", default=[])
]
CA_FILE = authority_file()  # the certificates of a private certificate authority, if one is set
if CA_FILE:
    trusting_context()  # loads the certificates now, so that an unreadable file stops the start and not the first call
# The judge for evaluators that name no model, in organizations that have chosen no default.
JUDGE_MODEL = env.str("SETPOINT_JUDGE_MODEL", "")
JUDGE_BASE_URL = env.str("SETPOINT_JUDGE_BASE_URL", "")
JUDGE_API_KEY = env.str("SETPOINT_JUDGE_API_KEY", "").strip()
OIDC_ISSUER = env.str("SETPOINT_OIDC_ISSUER", "")
OIDC_CLIENT_ID = env.str("SETPOINT_OIDC_CLIENT_ID", "")
OIDC_CLIENT_SECRET = env.str("SETPOINT_OIDC_CLIENT_SECRET", "")
OIDC_NAME = env.str("SETPOINT_OIDC_NAME", "single sign-on")
OIDC_TRUST_EMAIL = env.bool("SETPOINT_OIDC_TRUST_EMAIL", False)
if bool(OIDC_ISSUER) != bool(OIDC_CLIENT_ID):
    raise ValueError("SETPOINT_OIDC_ISSUER and SETPOINT_OIDC_CLIENT_ID go together.")
METRICS_TOKEN = env.str("SETPOINT_METRICS_TOKEN", "")
# After a deletion, files up to this size are rewritten at once. Larger ones wait for `sp admin wipe`.
WIPE_UP_TO_MB = env.int("SETPOINT_WIPE_UP_TO_MB", 256)
# How much each workspace's cache of model calls holds, and for how long.
CACHE_MB = env.float("SETPOINT_CACHE_MB", 256)
CACHE_DAYS = env.int("SETPOINT_CACHE_DAYS", 30)
OWN_MACHINE = False  # `sp local` sets it: this process serves only the user who started it, and has a robot in it
LEASE_SECONDS = env.float("SETPOINT_LEASE_SECONDS", 10)
OUTAGE_SECONDS = env.float("SETPOINT_OUTAGE_SECONDS", 600)  # how long a run waits for a service before it stops

PUBLIC_URL = env.str("SETPOINT_PUBLIC_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = True
    CSRF_COOKIE_SECURE = True
    SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
# Cookies ignore the port, and other Django apps on localhost use the default names.
SESSION_COOKIE_NAME = "setpoint_session"
CSRF_COOKIE_NAME = "setpoint_csrf"

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.humanize",
    "django.forms",
    "axes",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "orchestrator",
    "agents",
    "evals",
]
MIDDLEWARE = [
    "setpoint.operations.probes.probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "orchestrator.web.pages.middleware.content_security_policy",
    "django_htmx.middleware.HtmxMiddleware",
    "orchestrator.web.waiting.allow_waiting",
    "orchestrator.web.idempotency.pages.submit_once",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "orchestrator.web.pages.unsaved_text.confirm_saving",
    "setpoint.operations.outages.DatabaseOutages",
    "axes.middleware.AxesMiddleware",
]
SILENCED_SYSTEM_CHECKS = [
    "axes.W006",  # django-axes, which locks out password guessers, asks for a lockout by IP address too
    # These two ask for HSTS on subdomains, which may be other teams' services without TLS.
    "security.W005",
    "security.W021",
]
ROOT_URLCONF = "setpoint.urls"
APPEND_SLASH = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 64 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "orchestrator.web.pages.components",
                "orchestrator.web.pages.formats",
                "orchestrator.files.tags",
                "orchestrator.outbound.tags",
                "evals.pages.formats",
                "evals.pages.slice_formats",
            ],
        },
    }
]
FORM_RENDERER = "orchestrator.web.pages.forms.Renderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
STORAGES = {
    "default": file_storage(env.str("SETPOINT_FILES", "") or str(HOME / "files"), CA_FILE),
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}

if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db_url("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": private_file(HOME / "setpoint.sqlite3")}}
DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        # A deferred transaction that later writes fails at once with "database is locked"; an immediate one waits.
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
else:
    # Without these, a database that has vanished from the network would be waited for without end.
    _TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    DATABASES["default"]["OPTIONS"] = _TIMEOUTS | DATABASES["default"].get("OPTIONS", {})
    if CA_FILE and DATABASES["default"]["OPTIONS"].get("sslmode") in ("verify-ca", "verify-full"):
        DATABASES["default"]["OPTIONS"].setdefault("sslrootcert", CA_FILE)
    # Outside a transaction, a server-side cursor stays on one server connection, which PgBouncer may give to another
    # client.
    DATABASES["default"]["DISABLE_SERVER_SIDE_CURSORS"] = True
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "orchestrator.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# Failed sign-ins lock the account, and not the IP address: a guesser can have many addresses, and a whole office may
# share one. Sign-in links and single sign-on still work for a locked account.
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_ENABLE_ADMIN = False
AXES_USERNAME_FORM_FIELD = "username"
AXES_USERNAME_CALLABLE = "orchestrator.access.accounts.views.account_tried"
AXES_LOCKOUT_TEMPLATE = "orchestrator/access/accounts/locked.html"
LOGIN_URL = "sign-in"
LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["orchestrator.access.tokens.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["orchestrator.web.api.rendering.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.MultiPartParser"],
    "DEFAULT_SCHEMA_CLASS": "orchestrator.web.api.openapi.Operations",
    "DEFAULT_THROTTLE_CLASSES": ["orchestrator.access.tokens.authentication.TokenThrottle"],
    "DEFAULT_THROTTLE_RATES": {"token": f"{env.int('SETPOINT_REQUESTS_PER_MINUTE', 6000)}/minute"},
    "EXCEPTION_HANDLER": "orchestrator.web.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Setpoint API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "DESCRIPTION": "Send a token from Settings ▸ Tokens. `GET /api/v1/me` gives the ids for the other paths.",
    "POSTPROCESSING_HOOKS": ["orchestrator.web.api.openapi.tidy"],
}

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "memory://localhost/"
# A shared broker, such as Redis, connects all servers and robots. The one in memory reaches only its own process.
SHARED_BROKER = not CELERY_BROKER_URL.startswith("memory:")
CELERY_BROKER_TRANSPORT_OPTIONS = (
    {"socket_timeout": 5, "socket_connect_timeout": 1, "max_retries": 0}
    if SHARED_BROKER
    else {"polling_interval": 0.02}
)
if CELERY_BROKER_URL.startswith("rediss://") and "ssl_" not in urlsplit(CELERY_BROKER_URL).query:
    # Left to itself, Celery would accept any certificate.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_ca_certs": CA_FILE or None}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "setpoint"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

_LOG_LEVEL = env.str("SETPOINT_LOG_LEVEL", "WARNING").upper()
LOG_FORMAT = env.str("SETPOINT_LOG_FORMAT", "text")
if _LOG_LEVEL not in ("INFO", "WARNING", "ERROR") or LOG_FORMAT not in ("text", "json"):
    raise ValueError("SETPOINT_LOG_LEVEL is INFO, WARNING or ERROR, and SETPOINT_LOG_FORMAT is text or json.")
_FORMATTER = {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}
if LOG_FORMAT == "json":
    _FORMATTER["class"] = "pythonjsonlogger.json.JsonFormatter"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": _FORMATTER},
    # The filter hides the secret part of sign-in and invitation links.
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "line", "filters": [without_links]}},
    "root": {"handlers": ["console"], "level": "ERROR" if _LOG_LEVEL == "ERROR" else "WARNING"},
    "loggers": {
        "setpoint": {"level": _LOG_LEVEL},
        "evals": {"level": _LOG_LEVEL},
        "agents": {"level": _LOG_LEVEL},
        "orchestrator": {"level": _LOG_LEVEL},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
        "setpoint.startup": {"level": "INFO"},
        "setpoint.upgrade": {"level": "INFO"},
        # Any scanner would fill the log with tracebacks.
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "django.security.RequestDataTooBig": {"level": "CRITICAL"},
    },
}
