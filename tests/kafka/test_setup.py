"""Topics, addresses and credentials, right and wrong."""

import json
import os
import socket

import pytest
import trustme
from aiokafka.admin import NewTopic
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from sameframe import Library
from sameframe.demo.scenes import scene
from sameframe.fingerprint.model_file import BUILT_IN_MODEL, model_name
from sameframe.schemas.errors import BrokerError
from sameframe.schemas.policy import Policy
from sameframe.streams.kafka.broker import Outgoing
from sameframe.streams.kafka.wire import FORMAT_HEADER
from tests.kafka.conftest import need
from tests.support.kafka import SAMEFRAME, Node, Worker

pytestmark = pytest.mark.kafka


@pytest.mark.parametrize(
    ("partitions", "configs", "complaint"),
    [
        (2, {}, "has 2 partitions; its order needs just one"),
        (1, {}, "has retention.ms=604800000, which would lose events; set it to -1"),
        (1, {"retention.ms": "-1", "cleanup.policy": "compact"}, "has cleanup.policy=compact"),
        (1, {"retention.ms": "-1"}, "has max.message.bytes=1048588"),
    ],
)
def test_a_ledger_topic_that_would_lose_events_is_refused(rig, partitions, configs, complaint):
    topic = NewTopic(f"{rig.prefix}.ledger", partitions, 1, topic_configs=configs)
    rig.ask(lambda broker: broker.admin.create_topics([topic]))
    with pytest.raises(BrokerError, match=complaint):
        rig.ask(lambda broker: broker.topics.prepare())


def test_a_library_keeps_its_tolerance_and_its_model(rig, cli):
    assert "there is no library with the prefix" in cli("status", *rig.options).stderr
    rig.publish([])
    rig.ask(lambda broker: broker.open_library("0123456789ab", Policy(25)))
    assert "has tolerance 25" in cli("ingest", "-", *rig.options, "--tolerance", 10).stderr
    assert "uses model 0123456789ab" in cli("worker", "fingerprinter", *rig.options).stderr


def test_the_writer_leaves_an_embedded_library_alone(rig, cli, tmp_path):
    with Library(tmp_path / "mine"):
        done = cli("worker", *rig.options, "--data", "mine")
    assert (done.returncode, "holds another library" in done.stderr) == (1, True)


def test_an_event_from_a_later_release_stops_the_worker(rig):
    worker = rig.worker("matcher", "writer")
    rig.ask(lambda broker: broker.topics.prepare())
    rig.ask(lambda broker: broker.open_library(model_name(BUILT_IN_MODEL), None))
    rig.send([Outgoing(f"{rig.prefix}.ledger", b"", headers=[(FORMAT_HEADER, b"99")])])
    assert worker.process.wait(60) == 1
    assert "(it has another format); run the release" in worker.log.read_text()


def test_no_broker(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = cli("status", "--broker", address := f"127.0.0.1:{unused.getsockname()[1]}")
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: cannot reach Kafka at {address} over PLAINTEXT: ")
    assert done.stderr.count("\n") == 1


def test_tls_and_sasl(cli, upload, tmp_path, monkeypatch):
    need("java", "mvn")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    (keys := tmp_path / "keys.pem").write_bytes(pkcs8(certificate))
    login = 'username="ann" password="sesame" user_ann="sesame";'
    secured = [
        "listener.security.protocol.map=CLIENTS:SASL_SSL,CONTROLLER:PLAINTEXT",
        *("sasl.enabled.mechanisms=PLAIN", "sasl.mechanism.inter.broker.protocol=PLAIN"),
        "listener.name.clients.plain.sasl.jaas.config="
        f"org.apache.kafka.common.security.plain.PlainLoginModule required {login}",
        *("ssl.keystore.type=PEM", f"ssl.keystore.location={keys}"),
        *("ssl.truststore.type=PEM", f"ssl.truststore.location={ca}"),
        "listener.name.clients.ssl.client.auth=required",
    ]
    lines = ["sasl.username=ann", "sasl.password=not-sesame", f"ssl.certificate.location={keys}"]
    (file := tmp_path / "kafka.conf").write_text("\n".join(lines))
    with Node(tmp_path / "broker", *secured) as node:
        options = ["--broker", node.address, "--kafka-settings", str(file)]
        assert "certificate verify failed" in cli("status", *options).stderr
        monkeypatch.setenv("SAMEFRAME_KAFKA_SSL_CA_LOCATION", str(ca))
        refused = cli("status", *options).stderr
        assert "Invalid username or password" in refused and "sesame" not in refused
        monkeypatch.setenv("SAMEFRAME_KAFKA_SASL_PASSWORD", "sesame")
        command = [*SAMEFRAME, "worker", *options, "--media-root", str(tmp_path)]
        worker = Worker(command, tmp_path / "data", os.environ)
        try:
            done = cli("ingest", "-", *options, "--json", stdin=json.dumps(upload("a", scene(1))))
        finally:
            worker.stop()
    assert [verdict["status"] for verdict in done.records] == ["unique"]
    assert "sesame" not in worker.log.read_text()


def pkcs8(certificate):
    """Kafka reads no other kind of key."""
    key = load_pem_private_key(certificate.private_key_pem.bytes(), None)
    text = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return text + certificate.cert_chain_pems[0].bytes()
