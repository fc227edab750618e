"""A broker with a listener for each way of logging in, and the certificates that go with it."""

import shutil
import socket
import subprocess

import pytest

from tests.support.broker import Broker, Unavailable
from tests.support.broker_logins import KEY_PASSWORD, PASSWORD, USER


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """ca.pem signs broker.pem and client.pem. stranger.pem signs itself."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    def issue(name, options):
        key = "-newkey rsa:2048 -nodes"
        openssl(f"req -x509 -days 2 {key} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}")

    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    issue("ca", "-addext keyUsage=keyCertSign")
    issue("stranger", "")
    issue("broker", f"{signed} -addext subjectAltName=IP:127.0.0.1")
    issue("client", signed)
    openssl(f"pkey -in client.key -aes256 -passout pass:{KEY_PASSWORD} -out client-locked.key")
    (folder / "keystore.pem").write_text((folder / "broker.key").read_text() + (folder / "broker.pem").read_text())
    return folder


@pytest.fixture(scope="module")
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture(scope="module")
def secure_broker(certificates, closed_port):
    listeners = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL", "ASTRAY": "PLAINTEXT"}
    plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificates / "keystore.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasltls.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasltls.plain.sasl.jaas.config": plain,
        "listener.name.sasltls.scram-sha-512.sasl.jaas.config": scram,
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)]
    try:
        broker = Broker(listeners, settings, format_arguments=users, advertised={"ASTRAY": closed_port})
    except Unavailable as error:
        pytest.skip(str(error))
    with broker:
        yield broker
