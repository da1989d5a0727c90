import json
import os
import subprocess
import sys
from pathlib import Path

import yaml

from tests.forges.samples import SKIPS
from tests.support.panel import script

(JOB,) = yaml.safe_load((Path(__file__).parents[2] / "examples/gitlab-ci.yml").read_text()).values()


def test_the_job_posts_fails_and_leaves_its_artifacts(gitlab, server, home):
    script(server, {"findings": [SKIPS]})
    job = {"CI_MERGE_REQUEST_IID": "7", "ENSEMBLE_MODELS": "openai/alpha,openai/beta", **JOB["variables"]}
    prices = {model: {"input_price": 1, "output_price": 1} for model in job["ENSEMBLE_MODELS"].split(",")}
    (home / "config.yaml").write_text(yaml.dump({"model_settings": prices}))
    env = {**os.environ, **job, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-ec", "\n".join(JOB["script"])], env=env, capture_output=True, text=True)

    assert done.returncode == 1, done.stderr
    (entry,) = json.loads(Path(JOB["artifacts"]["reports"]["codequality"]).read_text())
    assert (entry["severity"], entry["location"]) == ("blocker", {"path": "cart.py", "lines": {"begin": 2}})
    assert SKIPS["title"] in Path(*JOB["artifacts"]["paths"]).read_text() and SKIPS["title"] in gitlab.threads[0].body
