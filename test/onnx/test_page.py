"""The HTML view, driven in a headless browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from onnx_models import build, call, normal, save

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
HOSTILE = "</script><img src=x onerror=\"document.title='taken'\">__proto__"
BLOCKS = 334

DRIVER = """
const all = (selector) => [...document.querySelectorAll(selector)];
const seen = { after: all(".node").length };
const search = document.getElementById("search");
search.value = "onerror";
search.dispatchEvent(new Event("input"));
seen.details = document.getElementById("details").innerText;
const [box, view] = [all(".node.selected")[0], all("#canvas")[0]].map((e) => e.getBoundingClientRect());
seen.visible = box.top > view.top && box.bottom < view.bottom;
document.getElementById("zoom-in").click();
seen.zoom = all(".node.selected .box")[0].getBoundingClientRect().width / NODE_WIDTH;
document.getElementById("show-before").click();
seen.before = all(".node").length;
seen.twin = all("h2")[0].textContent;
const boxes = all(".box").map((e) => e.getBoundingClientRect());
seen.overlaps = boxes.some((a, i) => boxes.slice(0, i).some(
  (b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom));
seen.images = all("img").length;
document.body.textContent = JSON.stringify(seen);
"""


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs Chromium or Chrome")
def test_a_page_of_a_thousand_nodes(tmp_path):
    body = " ".join(
        f"c{i} = Conv(x{i}, w) r{i} = Relu(c{i}) x{i + 1} = Add(r{i}, x{i})" for i in range(BLOCKS)
    )
    model = build(body, {"x0": [1, 4, 8, 8]}, {"w": normal(4, 4, 1, 1)}, outputs=[f"x{BLOCKS}"])
    model.graph.node[900].name = HOSTILE
    page = tmp_path / "page.html"
    call("dump-graph", save(model, tmp_path), "-o", page)
    text = page.read_text()
    assert not re.search(r"https?://", text)
    page.write_text(text.replace("</body>", f"<script>{DRIVER}</script></body>"))
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/profile",
    ]
    dom = subprocess.check_output(
        [BROWSER, *flags, "--window-size=1200,800", "--dump-dom", page.as_uri()], text=True, timeout=300
    )
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (seen["before"], seen["after"]) == (3 * BLOCKS + 2, BLOCKS + 2)
    for part in (HOSTILE, "float32[1,4,8,8]", "GPU", "void main()"):
        assert part in seen["details"]
    assert seen["twin"] == HOSTILE
    assert seen["zoom"] == pytest.approx(1.5, rel=0.05)
    assert seen["visible"] and not seen["overlaps"] and seen["images"] == 0
