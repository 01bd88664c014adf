import os
import socket
import subprocess
from functools import cache
from pathlib import Path

import pytest
import redis
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness.servers import fetch, free_port, wait_for
from inkmill.pipeline import STAGES
from inkmill_worker.runners.celery.broker import unacked_key
from inkmill_worker.runners.celery.queues import QUEUES
from inkmill_worker.store import open_store
from tests.deploy.support import ENTRYPOINT, EXAMPLE, K8S, assert_example_was_read, on_loopback, output, swapped, tool

OVERLAYS = ("overlays/cpu", "overlays/gpu")


@cache
def rendered(folder):
    return output(tool("kubectl"), "kustomize", K8S / folder)


def objects(folder, kind):
    return {found["metadata"]["name"]: found for found in yaml.safe_load_all(rendered(folder)) if found["kind"] == kind}


def container_of(workload):
    (only,) = workload["spec"]["template"]["spec"]["containers"]
    return only


def pools(overlay):
    """Each pool's container, and the keys in Redis that it is scaled on."""
    deployments = objects(overlay, "Deployment")
    for scaled in objects(overlay, "ScaledObject").values():
        keys = [trigger["metadata"]["listName"] for trigger in scaled["spec"]["triggers"]]
        yield container_of(deployments[scaled["spec"]["scaleTargetRef"]["name"]]), keys


def option(container, name):
    return next(word.partition("=")[2] for word in container["args"] if word.startswith(f"--{name}="))


@pytest.fixture
def kubectl(launch, tmp_path):
    """A client of a real API server. No controller runs, so nothing comes of what is applied."""
    port = free_port()
    client, peers, server = (f"127.0.0.1:{at}" for at in (free_port(), free_port(), port))
    key, tokens, certificates = tmp_path / "key.pem", tmp_path / "tokens.csv", tmp_path / "certificates"
    pem = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    key.write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*pem))
    tokens.write_text("dummy,admin,1,system:masters\n")
    launch(
        [
            tool("etcd"),
            *(f"--{name}-urls=http://{client}" for name in ("listen-client", "advertise-client")),
            *(f"--{name}-urls=http://{peers}" for name in ("listen-peer", "initial-advertise-peer")),
            f"--initial-cluster=default=http://{peers}",
            f"--data-dir={tmp_path}/etcd",
        ]
    )
    launch(
        [
            tool("kube-apiserver"),
            f"--etcd-servers=http://{client}",
            *(f"--{name}-address=127.0.0.1" for name in ("bind", "advertise")),
            f"--secure-port={port}",
            f"--cert-dir={certificates}",
            f"--token-auth-file={tokens}",
            *(f"--service-account-{name}-file={key}" for name in ("key", "signing-key")),
            f"--service-account-issuer=https://{server}",
            "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
        ]
    )
    connection = [f"--server=https://{server}", f"--certificate-authority={certificates}/apiserver.crt"]
    command = [tool("kubectl"), *connection, "--token=dummy", f"--cache-dir={tmp_path}", "--warnings-as-errors"]

    def run(*arguments, given=None):
        environment = {"KUBECONFIG": os.devnull}
        return subprocess.run([*command, *arguments], input=given, env=environment, capture_output=True, text=True)

    wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
    wait_for(lambda: run("get", "--raw=/readyz").returncode == 0)
    assert run("apply", "-f", Path(__file__).with_name("keda.yaml")).returncode == 0
    assert run("wait", "--for=condition=established", "--all", "crd", "--timeout=120s").returncode == 0
    wait_for(lambda: run("get", "scaledobjects,triggerauthentications").returncode == 0)
    return run


def test_the_api_server_takes_the_manifests_and_would_refuse_wrong_ones(kubectl):
    def apply(manifests, *arguments):
        return kubectl("apply", "--validate=strict", *arguments, "-f", "-", given=manifests)

    # In this order it also shows that a cluster can move between the overlays.
    for folder in (*OVERLAYS, "job"):
        done = apply(rendered(folder))
        assert done.returncode == 0, done.stderr

    mistakes = {"listLength": "listLenght", "livenessProbe": "lifeProbe", "runAsUser: 10001": "runAsUser: 0"}
    for right, wrong in mistakes.items():
        refusal = apply(rendered("overlays/cpu").replace(right, wrong), "--dry-run=server")
        assert refusal.returncode == 1 and wrong.partition(":")[0] in refusal.stderr


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_each_stage_has_a_pool_scaled_on_queued_and_held_work(overlay):
    served = []
    for worker, keys in pools(overlay):
        served += (stages := option(worker, "stages").split(","))
        assert keys == [*stages, unacked_key(stages)]
        device = option(worker, "device")
        assert worker["image"].endswith(f"-{device}")
        assert ("nvidia.com/gpu" in worker["resources"]["limits"]) == (device == "cuda")
    uses_gpu_queue = objects(overlay, "ConfigMap")["drivers"]["data"]["INKMILL_GPU_QUEUE"] == "true"
    assert uses_gpu_queue == overlay.endswith("gpu")
    assert sorted(served) == sorted(QUEUES if uses_gpu_queue else STAGES)
    assert all(scaled["spec"]["minReplicaCount"] == 0 for scaled in objects(overlay, "ScaledObject").values())


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_redis_admits_the_workers_and_the_driver_and_no_secret_is_shipped(overlay):
    (rule,) = objects(overlay, "NetworkPolicy")["redis"]["spec"]["ingress"]
    admitted = rule["from"][0]["podSelector"]["matchLabels"].items()
    for name, workload in (objects(overlay, "Deployment") | objects("job", "Job")).items():
        assert (admitted <= workload["spec"]["template"]["metadata"]["labels"].items()) == (name != "redis")
    assert not objects(overlay, "Secret")


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_manifests_commands_read_a_book(overlay, container, s3):
    for scan in EXAMPLE.iterdir():
        open_store(s3).write(f"scans/{scan.name}", scan.read_bytes())
    redis_port, secrets = free_port(), {"redis": {"password": "0123abcd"}}
    stored = secrets | {name: found["data"] for name, found in objects(overlay, "ConfigMap").items()}
    service = objects(overlay, "Service")["redis"]
    address = "{name}.{namespace}.svc:{port}".format_map(service["metadata"] | service["spec"]["ports"][0])
    swaps = {address: f"127.0.0.1:{redis_port}", "s3://your-bucket": s3, "--device=cuda": "--device=cpu"}

    def start(spec, *more):
        """As the kubelet would. The secret `s3` is in the environment already."""
        variables = {}

        def expanded(text):
            return swapped(text, {f"$({name})": value for name, value in variables.items()})

        for variable in spec["env"]:
            source = next(iter(variable.get("valueFrom", {}).values()), None)
            variables[variable["name"]] = (
                stored[source["name"]][source["key"]] if source else expanded(variable["value"])
            )
        port, command = free_port(), [*spec.get("command", ENTRYPOINT), *map(expanded, spec["args"]), *more]
        declared = f"--metrics-port={spec['ports'][0]['containerPort']}"
        return container(command, variables, swaps | {declared: f"--metrics-port={port}"}), port

    server = container_of(objects(overlay, "Deployment")["redis"])
    start(server, *on_loopback(redis_port))
    probe = server["livenessProbe"]["exec"]["command"]
    wait_for(lambda: subprocess.run([probe[0], "-p", str(redis_port), *probe[1:]], capture_output=True).returncode == 0)
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", redis_port, retry=None).ping()
    broker = redis.Redis("127.0.0.1", redis_port, password=secrets["redis"]["password"])

    driver, _ = start(container_of(objects("job", "Job")["books"]))
    workers = []
    asleep = list(pools(overlay))
    while asleep:
        # As KEDA would, from zero.
        spec, keys = wait_for(lambda: next((pool for pool in asleep if broker.exists(*pool[1])), None))
        asleep.remove((spec, keys))
        worker, port = start(spec, "--workers=1")
        workers.append(worker)
        for name in ("startupProbe", "livenessProbe"):
            assert spec[name]["httpGet"]["port"] == spec["ports"][0]["name"]
            wait_for(lambda port=port, path=spec[name]["httpGet"]["path"]: fetch(port, path) == "")
    assert driver.wait(300) == 0
    assert_example_was_read(f"{s3}/results")

    for worker in workers:
        worker.terminate()
    assert [worker.wait(300) for worker in workers] == [0] * len(workers)
    assert not broker.exists(*(key for _, keys in pools(overlay) for key in keys))
