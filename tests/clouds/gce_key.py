"""A service account's key, and the checks that Google's token endpoint makes of an assertion."""
import base64
import functools
import hashlib
import json
import subprocess
import time

PROJECT = "lab-project-4711"
ACCOUNT = f"scloud@{PROJECT}.iam.gserviceaccount.com"
KEY_ID = "0123456789abcdef"
SCOPES = {"https://www.googleapis.com/auth/compute", "https://www.googleapis.com/auth/cloud-platform"}
SHA256_DIGEST_INFO = bytes.fromhex("3031300d060960864801650304020105000420")


def openssl(*arguments, text=None):
    return subprocess.run(["openssl", *arguments], input=text, check=True, capture_output=True,
                          text=True).stdout


@functools.lru_cache(maxsize=None)
def key_pair(number=0):
    """The private key as PEM, and the modulus. Making one is slow, so tests share them by number."""
    pem = openssl("genpkey", "-algorithm", "RSA", "-pkeyopt", "rsa_keygen_bits:2048")
    return pem, int(openssl("rsa", "-noout", "-modulus", text=pem).partition("=")[2], 16)


def key_file(token_uri):
    return {"type": "service_account", "project_id": PROJECT, "private_key_id": KEY_ID,
            "private_key": key_pair()[0], "client_email": ACCOUNT, "client_id": "104729104729104729104",
            "token_uri": token_uri, "universe_domain": "googleapis.com"}


def decode(part):
    assert not set(part) & set("+/="), "a JWT's parts are base64url without padding"
    return base64.urlsafe_b64decode(part + "==")


def objection(assertion):
    """Why Google would refuse it, or None."""
    signed, _, signature = assertion.rpartition(".")
    header, claims = (json.loads(decode(part)) for part in signed.split("."))
    digest = b"\0" + SHA256_DIGEST_INFO + hashlib.sha256(signed.encode()).digest()
    opened = pow(int.from_bytes(decode(signature), "big"), 65537, key_pair()[1]).to_bytes(256, "big")
    if (header["alg"], header["kid"]) != ("RS256", KEY_ID) or opened != b"\0\1" + digest.rjust(254, b"\xff"):
        return "Invalid JWT Signature."
    if claims["iss"] != ACCOUNT:
        return f"Invalid grant: account not found for {claims['iss']}"
    if claims["aud"] != "https://oauth2.googleapis.com/token" or not SCOPES & set(claims["scope"].split()):
        return "Invalid JWT: Failed audience check."
    if not claims["iat"] - 300 <= time.time() <= claims["exp"] <= claims["iat"] + 3600:
        return "Invalid JWT: Token must be a short-lived token (60 minutes) and in a reasonable timeframe."
    return None
