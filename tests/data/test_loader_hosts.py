"""The loader with WebDataset, Hugging Face's datasets, Ultralytics and Transformers, offline and from local files."""

import pytest

from tests.support.releases import run_with

WEBDATASET = ["webdataset==1.0.2", "braceexpand==0.1.7"]
HOSTS = {
    "test_webdataset": WEBDATASET,
    "test_hugging_face": [
        *("datasets==5.2.0", "pyarrow==27.0.0", "dill==0.4.1", "multiprocess==0.70.19", "xxhash==4.1.0"),
        *WEBDATASET,
    ],
    "test_ultralytics": ["ultralytics==8.4.190", "psutil==7.2.2"],
    "test_detr": ["transformers==5.27.1", "tokenizers==0.23.3", "regex==2026.12.32"],
}


@pytest.mark.slow
@pytest.mark.parametrize("check", HOSTS)
def test_inside_the_real_library(check, monkeypatch, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
    for name, value in offline.items():
        monkeypatch.setenv(name, value)
    traceback = "--tb=no" if check == "test_ultralytics" else "--tb=short"  # its source is under the AGPL
    run_with(HOSTS[check], "tests/support/loader_hosts.py", "-k", check, traceback)
