"""Every setting comes from the environment; docs/configuration.md lists them."""

from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ

from setpoint.home import data_folder, private_file, stored_secret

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
LEASE_SECONDS = env.float("SETPOINT_LEASE_SECONDS", 10)

PUBLIC_URL = env.str("SETPOINT_PUBLIC_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PUBLIC_URL.startswith("https://")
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
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "orchestrator",
    "agents",
    "evals",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "orchestrator.pages.middleware.content_security_policy",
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
                "orchestrator.pages.components",
                "orchestrator.pages.formats",
                "evals.formats",
            ],
        },
    }
]
FORM_RENDERER = "orchestrator.pages.forms.Renderer"
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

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
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "orchestrator.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["orchestrator.tokens.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["orchestrator.api.rendering.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.MultiPartParser"],
    "DEFAULT_SCHEMA_CLASS": "orchestrator.api.openapi.Operations",
    "EXCEPTION_HANDLER": "orchestrator.api.errors.handle",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Setpoint API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "DESCRIPTION": "Send a token from Settings ▸ Tokens. `GET /api/v1/me` gives the ids for the other paths.",
    "POSTPROCESSING_HOOKS": ["orchestrator.api.openapi.tidy"],
}

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "memory://localhost/"
SHARED_BROKER = not CELERY_BROKER_URL.startswith("memory:")
CELERY_BROKER_TRANSPORT_OPTIONS = (
    {"socket_timeout": 5, "socket_connect_timeout": 1, "max_retries": 0}
    if SHARED_BROKER
    else {"polling_interval": 0.02}
)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "setpoint"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}, "waitress.queue": {"level": "ERROR"}},
}
