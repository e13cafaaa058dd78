# SPDX-License-Identifier: GPL-2.0-or-later
"""weftd --metrics and the example alerts, as Prometheus's own programs see them."""

import json
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from cluster import HOSTILE, SHOWN, ClusterTest, free_address, get, only_in_full
from daemons import wait_until

RULES = Path(__file__).absolute().parents[3] / "packaging/prometheus/weft-alerts.yml"


class Metrics(ClusterTest):
    def mgs_options(self):
        self.metrics = free_address()
        return ["--metrics", self.metrics]

    def promtool(self, *arguments, **options):
        result = subprocess.run(["promtool", *arguments], capture_output=True, **options)
        self.assertEqual(result.returncode, 0, (result.stdout + result.stderr).decode())

    def work(self):
        with self.client(job=HOSTILE) as client:
            client.create(b"a")
            for _ in range(3):
                client.write(99, bytes(4096))

    def test_promtool_takes_the_metrics_and_the_rules(self):
        self.work()
        status, text = get(self.metrics, "/metrics")
        self.promtool("check", "metrics", input=text)
        self.promtool("check", "rules", RULES)
        values = dict(line.rsplit(" ", 1) for line in text.decode().splitlines() if line[0] != "#")
        ost, label = 'fs="scratch",target="OST0"', json.dumps(SHOWN)
        self.assertEqual([status, values[f"weft_written_bytes_total{{{ost}}}"],
                          values[f'weft_request_duration_seconds_count{{{ost},op="write"}}'],
                          values[f'weft_job_operations_total{{fs="scratch",jobid={label}}}']],
                         [200, "12288", "3", "4"])
        self.assertEqual(get(self.metrics, "/")[0], 404)

        self.format_ost("d1", mgs=self.mgs.address)
        for status, words, address in [(1, "cannot serve metrics", self.metrics),
                                       (2, "a port of its own", "127.0.0.1"),
                                       (2, "a port of its own", "127.0.0.1:0")]:
            self.fails(status, words, "weftd", "--key", "scratch.key", "--listen", "127.0.0.1:0",
                       "--metrics", address, "d1")
        self.restart()
        self.assertRaises(ConnectionRefusedError, get, self.metrics, "/metrics")

    @only_in_full
    def test_each_alert_fires_for_its_cause_alone(self):
        self.promtool("test", "rules", Path(__file__).with_name("alerts.yml"))

    @only_in_full
    def test_prometheus_scrapes_and_alerts(self):
        web = free_address()
        (self.top / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "weft",
                                "static_configs": [{"targets": [self.metrics]}]}]}))
        server = subprocess.Popen(["prometheus", "--config.file=prometheus.yml",
                                   "--storage.tsdb.path=data", f"--web.listen-address={web}",
                                   "--log.level=error"], cwd=self.top)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)

        def ask(path):
            self.assertIsNone(server.poll())
            try:
                status, text = get(web, f"/api/v1/{path}")
            except ConnectionRefusedError:
                return {}
            return json.loads(text)["data"] if status == 200 else {}

        def query(expression):
            return wait_until(lambda: ask("query?" + urlencode({"query": expression}))
                              .get("result"))[0]

        self.work()
        self.assertEqual(query("weft_job_written_bytes_total == 12288")["metric"]["jobid"], SHOWN)
        query('histogram_quantile(0.5, weft_request_duration_seconds_bucket{op="write"}) > 0')
        wait_until(lambda: all(rule["health"] == "ok"
                               for rule in ask("rules")["groups"][0]["rules"]))
        with self.client():
            self.ctl("evict node1")
        query('ALERTS{alertname="WeftEvictions", alertstate="firing", target="MDT0"}')
        self.mgs.stop()
        query('ALERTS{alertname="WeftServerDown"}')
