import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[2]
os.environ.setdefault("PASSLAB", str(ROOT / "target/debug/passlab"))


@pytest.fixture
def hostile():
    return "=1+1 <img src=x onerror=alert(1)>"


@pytest.fixture
def example():
    return ROOT / "examples/builder.ir"


@pytest.fixture
def study_file(tmp_path, hostile, example):
    for name in ["plain", hostile]:
        shutil.copy(example, tmp_path / f"{name}.ir")
    (tmp_path / "heap.toml").write_text('extends = "default"\npass.stack-alloc.enabled = false')
    (tmp_path / "study.toml").write_text(
        'config = "heap.toml"\n'
        'design = "factorial"\npasses = ["inline", "sroa", "divide"]\nworkloads = ["*.ir"]\nrepeats = 2\n'
    )
    return tmp_path / "study.toml"


@pytest.fixture
def page():
    """A page in Chromium. It fails the test if it throws, opens a dialog or asks for anything but its own file."""
    trouble = []
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(offline=True)
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda request: request.url.endswith(".html") or trouble.append(request.url))
        yield page
        browser.close()
    assert trouble == []
