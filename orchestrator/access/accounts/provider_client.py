"""Authlib's client for single sign-on, made to trust the same certificate authorities as every other request."""

from typing import Any

from authlib.integrations.django_client import DjangoOAuth2App
from authlib.integrations.requests_client import OAuth2Session
from requests.adapters import HTTPAdapter

from setpoint_sdk.certificates import trusting_context


class TrustingAdapter(HTTPAdapter):
    def __init__(self) -> None:
        super().__init__()
        self._context = trusting_context()

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        return host, {**pool, "ssl_context": self._context}


class TrustingSession(OAuth2Session):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.mount("https://", TrustingAdapter())


class ProviderClient(DjangoOAuth2App):
    client_cls = TrustingSession
