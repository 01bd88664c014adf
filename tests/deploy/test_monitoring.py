import json
import re
from pathlib import Path
from urllib.parse import urlencode

import yaml

from harness.servers import fetch, free_port, wait_for
from harness.trivial_jobs import HANGS, put
from tests.deploy.support import DEPLOY, output, swapped, tool

PROMETHEUS = DEPLOY / "prometheus"


def test_the_alerts_fire_when_they_should():
    output(tool("promtool"), "check", "config", PROMETHEUS / "prometheus.yml")
    output(tool("promtool"), "test", "rules", Path(__file__).with_name("alerts.yaml"))


def test_prometheus_finds_every_panel_and_rule_in_a_running_job(launch, spawn, redis_url, trivial, tmp_path):
    program, (port, worker_port, driver_port) = tool("prometheus"), (free_port() for _ in range(3))
    spawn("worker", "--broker", redis_url, "--metrics-port", worker_port)
    # The last page hangs, and so keeps the job running.
    scans = put(tmp_path / "scans", {"1.png": 10, "2.png": b"junk", "3.png": HANGS})
    arguments = ["--out", tmp_path / "out", "--shard-pages=1", "--window=1", "--page-timeout=3600"]
    spawn("run", "trivial", scans, *arguments, "--broker", redis_url, "--metrics-port", driver_port)

    settings = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    settings["rule_files"] = [str(PROMETHEUS / name) for name in settings["rule_files"]]
    (job,) = settings["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{worker_port}", f"127.0.0.1:{driver_port}"]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
    launch(
        [
            program,
            f"--config.file={tmp_path}/prometheus.yml",
            f"--web.listen-address=127.0.0.1:{port}",
            f"--storage.tsdb.path={tmp_path}/data",
        ]
    )

    def ask(path, **parameters):
        return json.loads(fetch(port, f"/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def values(query):
        query = swapped(query, {"$job_id": ".*", "$__rate_interval": "1m"})
        return [float(series["value"][1]) for series in ask("query", query=query)["result"]]

    wait_for(lambda: values('inkmill_job_pages{status!="blank"}') == [1, 1, 1])
    panels = json.loads((DEPLOY / "grafana/dashboards/inkmill.json").read_text())["panels"]
    queries = {panel["title"]: target["expr"] for panel in panels for target in panel["targets"]}
    assert values(queries["Finished"]) == [1 - 1 / 3]
    assert values(queries["Failed pages"]) == [1]
    # That one is empty unless a scrape happened to come before the first commit.
    values(queries.pop("Time left"))
    wait_for(lambda: all(map(values, queries.values())))

    rules = wait_for(lambda: [rule for group in ask("rules")["groups"] for rule in group["rules"]])
    for selector in {found for rule in rules for found in re.findall(r"inkmill_\w+(?:{.*?})?", rule["query"])}:
        assert values(selector), selector
