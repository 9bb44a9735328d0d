"""Which files look like credentials.

This keeps a stray key out of a model's context. It is no boundary: a shell reads whatever the
folder holds.
"""

import re

_PATH = re.compile(
    r"""(?:^|/)(?:
        \.(?:ssh|gnupg|aws|azure|kube|password-store)(?:/.*)?
      | \.env[._-](?!(?:example|sample|template|dist)$)[^/]*
      | [^/]*\.(?:env|key|p12|pfx|ppk|jks|keystore|kdbx|tfstate)
      | \.(?:envrc|netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token)
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?
      | \.?(?:credentials|secrets?)\.(?:json|ya?ml|toml|ini)
      | credentials | \.docker/config\.json | \.git/config
    )$""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# The header alone is how a manual speaks of keys, so some of the key must follow.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY(?: BLOCK)?-----.{1,200}?[A-Za-z0-9+/]{60}", re.DOTALL)


def is_credential_path(relative: str) -> bool:
    return _PATH.search(relative) is not None


def holds_private_key(data: bytes) -> bool:
    return b"PRIVATE KEY" in data and _PRIVATE_KEY.search(data) is not None
