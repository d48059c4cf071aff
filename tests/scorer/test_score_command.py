import json

import pytest

from prober.errors import InputError
from prober.study.gates import read_gates
from tests.support.commands import prober, write_toml
from tests.support.folders import simulated_folder


def test_the_json_has_the_documented_keys_and_require_sets_the_status(tmp_path):
    folder = simulated_folder(tmp_path / "run", 600, accuracy=(0.8, 0.97), anchors=0)

    score = json.loads(prober("score", folder.path, "--json", "--require", "adopt", expect=1).stdout)

    new, old = score["targets"]["new"], score["targets"]["old"]
    assert new["planned"] == new["answered"] + new["unavailable"] + new["pending"] == 1200
    for rate in (new["accuracy"]["topic"], new["confident_errors"], new["self_consistency"]):
        assert rate["total"] == 600 and rate["low"] <= rate["hits"] / 600 == rate["value"] <= rate["high"]
    assert old["confident_errors"] is old["low_confidence_recall"] is old["calibration"]["topic"] is None
    assert new["cost"] == pytest.approx(new["input_tokens"] * 0.042 / 1e6)
    assert 0 < new["calibration"]["topic"]["ece"] < 1 and new["latency_ms"]["p50"] < new["latency_ms"]["p95"]
    verdict, plan = score["verdicts"]["new"], score["plans"]["old"]
    assert verdict["decision"] == "reject" and 0 < verdict["threshold"] == plan["threshold"] < 1
    assert (plan["action"], plan["candidate"], plan["monthly_saving"]) == ("cascade", "new", None)
    assert 0 < plan["share"] < 1 and new["cost_per_1000"] < plan["cost_per_1000"] < old["cost_per_1000"]


def test_other_gates_come_from_any_file_with_a_gates_table(tmp_path):
    path = tmp_path / "gates.toml"
    assert read_gates(write_toml(path, {"name": "x", "gates": {"accuracy_margin": 0.1}})).accuracy_margin == 0.1
    with pytest.raises(InputError, match=r"gates.acuracy_margin: unknown key; did you mean"):
        read_gates(write_toml(path, {"gates": {"acuracy_margin": 0.1}}))
    with pytest.raises(InputError, match=r"no \[gates\] table"):
        read_gates(write_toml(path, {"accuracy_margin": 0.1}))
