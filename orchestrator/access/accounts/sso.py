"""Single sign-on through OpenID Connect. It admits people who have an account or an invitation, and nobody else."""

import logging
from collections.abc import Mapping
from functools import cache
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from orchestrator.access.accounts.actions import ensure_user
from orchestrator.access.accounts.models import User
from orchestrator.access.accounts.views import sign_in_as
from orchestrator.access.invitations.actions import accept, open_invitations
from orchestrator.access.invitations.models import Invitation
from orchestrator.access.tokens.models import Token
from orchestrator.errors import Forbidden, TooManyWaiting
from orchestrator.web.waiting import waiting

log = logging.getLogger(__name__)

_PROVIDER_IS_SLOW = "Too many sign-ins are waiting for the sign-in provider. Try again shortly."


@require_GET
def start(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    request.session["after_sso"] = request.GET.get("next", "")
    callback = reverse("sso-callback")
    try:
        callback_url = settings.PUBLIC_URL + callback if settings.PUBLIC_URL else request.build_absolute_uri(callback)
        with waiting():
            response: HttpResponse = provider.authorize_redirect(request, callback_url)
    except TooManyWaiting:
        return _refuse_sign_in(request, _PROVIDER_IS_SLOW)
    except Exception as error:  # whatever the network or the provider's document does
        return _refuse_sign_in(request, "The sign-in provider cannot be reached.", error)
    return response


@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    provider = _provider()
    next_path = request.session.get("after_sso", "")  # this reads the session, which cannot be done while waiting
    try:
        with waiting():
            claims = _confirmed_claims(provider, request)
    except TooManyWaiting:
        return _refuse_sign_in(request, _PROVIDER_IS_SLOW)
    except Exception as error:
        return _refuse_sign_in(request, "The sign-in provider did not confirm who you are. Try again.", error)
    try:
        user = admit(claims)
    except Forbidden as refusal:
        return _refuse_sign_in(request, refusal.message)
    request.session.pop("after_sso", None)
    sign_in_as(request, user)
    is_local = next_path.startswith("/") and url_has_allowed_host_and_scheme(next_path, request.get_host())
    if is_local and not next_path.startswith("/invitations/"):  # signing in has accepted the invitation already
        return redirect(next_path)
    return redirect("home")


def _confirmed_claims(provider: Any, request: HttpRequest) -> Mapping[str, Any]:
    token = provider.authorize_access_token(request)
    claims = dict(token["userinfo"])  # of the ID token, whose signature, issuer, audience and nonce were checked
    if "email" not in claims:
        user_info = provider.userinfo(token=token)
        if user_info["sub"] == claims["sub"]:
            return {**user_info, **claims}
    return claims


@transaction.atomic
def admit(claims: Mapping[str, Any]) -> User:
    """Returns the account for these claims. Raises Forbidden if there is none that may sign in.

    The first sign-in finds the account by its email address. Later ones use the provider's own id, because an address
    can pass to another person.
    """
    identity = f"{claims['iss']} {claims['sub']}"
    # Lowering the bytes changes only ASCII letters. `str.lower` would turn the Kelvin sign into a k.
    email = str(claims.get("email") or "").encode().lower().decode()
    is_verified = claims.get("email_verified", settings.OIDC_TRUST_EMAIL) in (True, "true")
    user = User.objects.filter(identity=identity).first() or _link_account(identity, email, is_verified)
    if not user.is_active:
        raise Forbidden("This account is deactivated.")
    if is_verified and email == user.email:
        for invitation in open_invitations().filter(email=email):
            accept(invitation, user)
    return user


def _link_account(identity: str, email: str, is_verified: bool) -> User:
    if not email or not is_verified:
        raise Forbidden("The sign-in provider gave no verified email address.")
    if not User.objects.filter(email=email).exists() and not open_invitations().filter(email=email).exists():
        raise Forbidden(f"{email} has no account and no invitation. Ask a workspace's owner for one.")
    user = ensure_user(email)
    linked_issuer = (user.identity or "").partition(" ")[0]
    issuer = identity.partition(" ")[0]
    if linked_issuer == issuer:
        raise Forbidden(f"The account of {email} belongs to another person at the sign-in provider.")
    # An account is vouched for once its email address is known to be its holder's.
    if not user.is_vouched:
        # The account was made through an invitation link, by someone who may not own the address. Their access ends.
        user.set_unusable_password()  # this also ends their sessions
        Token.objects.filter(member__user=user).delete()
        Invitation.objects.filter(invited_by__user=user).delete()
    user.change(identity=identity, is_vouched=True, password=user.password)
    return user


@cache
def _provider() -> Any:
    if not settings.OIDC_ISSUER:
        raise Http404
    from authlib.integrations.django_client import OAuth  # slow to import

    from orchestrator.access.accounts.provider_client import ProviderClient

    return OAuth().register(
        "sso",
        client_cls=ProviderClient,
        client_id=settings.OIDC_CLIENT_ID,
        client_secret=settings.OIDC_CLIENT_SECRET,
        server_metadata_url=f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email", "code_challenge_method": "S256", "default_timeout": 10},
    )


def _refuse_sign_in(request: HttpRequest, message: str, error: Exception | None = None) -> HttpResponse:
    if error:
        log.warning("Single sign-on failed: %r", error)
    messages.error(request, message)
    return redirect("sign-in")
