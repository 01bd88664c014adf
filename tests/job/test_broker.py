import shutil

import pytest

from harness.servers import Redis, certificate, free_port
from harness.trivial_jobs import ordinary, put
from inkmill.errors import SetupError, UsageError
from inkmill_worker.runners.celery.broker import Broker, BrokerError

pytestmark = pytest.mark.skipif(not shutil.which("redis-server"), reason="redis-server is not installed")


def refusal(url):
    """A `BrokerError` would be waited out."""
    with pytest.raises(SetupError) as raised:
        Broker(url).require(0)
    assert not isinstance(raised.value, BrokerError)
    return str(raised.value)


@pytest.fixture
def tls_url(tmp_path):
    authority, key = certificate(tmp_path)
    files = ["--tls-cert-file", authority, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with Redis(tmp_path, "--port", 0, "--tls-port", "{port}", *files) as server:
        yield server.url.replace("redis:", "rediss:")


def test_cluster_mode_is_refused_at_once(tmp_path):
    with Redis(tmp_path, "--cluster-enabled", "yes", "--cluster-port", free_port()) as server:
        assert "cluster mode" in refusal(server.url)
        assert "cluster mode" in refusal(server.url.replace("/0", "/1"))
        server.client().execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        assert "cluster mode" in refusal(server.url)


def test_mistakes_in_the_address_are_refused_at_once(redis_url):
    assert "DB index" in refusal(redis_url.replace("/0", "/99"))
    assert "ssl_cert_reqs" in refusal(f"{redis_url}?ssl_cert_reqs=required")
    with pytest.raises(UsageError, match="required, optional or none"):
        Broker("rediss://127.0.0.1?ssl_cert_reqs=yes")


def test_certificates_are_checked_unless_the_address_says_otherwise(tls_url):
    for query in ("", "?ssl_cert_reqs=CERT_REQUIRED", "?ssl_cert_reqs=required"):
        assert "cannot be trusted" in refusal(tls_url + query)
    for query in ("?ssl_cert_reqs=CERT_NONE", "?ssl_cert_reqs=none"):
        Broker(tls_url + query).require(0)


@pytest.mark.parametrize("check", ["&ssl_cert_reqs=CERT_REQUIRED", ""])
def test_a_job_runs_over_tls(tls_url, tmp_path, scans, dest, spawn, check):
    url = f"{tls_url}?ssl_ca_certs={tmp_path / 'certificate.pem'}{check}"
    put(scans, ordinary(2))
    spawn("worker", "--broker", url)
    assert spawn("run", "trivial", scans, "--out", dest, "--broker", url).wait(120) == 0
