"""An OpenID provider on loopback. It signs in whoever the test names, and checks the client's secret and PKCE."""

import secrets
import time
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.servers import Reply, Server

CLIENT_ID, SECRET = "setpoint", "a-client-secret"


class Provider(Server):
    def __init__(self):
        super().__init__(self._route)
        self.key = RSAKey.generate_key(parameters={"kid": "one"})
        self._grants = {}

    def authorize(self, url, claims, key=None):
        """What the person does at the provider. Returns where their browser is sent."""
        asked = dict(parse_qsl(urlsplit(url).query))
        usual = {"iss": self.url, "aud": asked["client_id"], "nonce": asked["nonce"], "iat": int(time.time())}
        token = jwt.encode({"alg": "RS256", "kid": "one"}, usual | {"exp": usual["iat"] + 60} | claims, key or self.key)
        self._grants[code := secrets.token_hex()] = (asked, token)
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def _route(self, request):
        if request.path == "/keys":
            return {"keys": [self.key.as_dict(private=False)]}
        if request.path == "/token":
            return self._token(request)
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        document = {name: f"{self.url}/{path}" for name, path in paths.items()}
        return document | {"issuer": self.url, "id_token_signing_alg_values_supported": ["RS256"]}

    def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        asked, token = self._grants.pop(form["code"], ({}, None))
        challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode().rstrip("=")
        is_the_client = (
            request.headers["Authorization"] == f"Basic {b64encode(f'{CLIENT_ID}:{SECRET}'.encode()).decode()}"
        )
        if not is_the_client or (asked.get("code_challenge"), asked.get("redirect_uri")) != (
            challenge,
            form["redirect_uri"],
        ):
            return Reply({"error": "invalid_grant"}, 400)
        return {"access_token": "unused", "token_type": "Bearer", "id_token": token}
