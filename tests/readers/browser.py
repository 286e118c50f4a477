"""Usage: browser.py REPORT_OF_1861642 HOSTILE_REPORT MARKUP LONG_NAMES_REPORT LONG_NAME"""

import sys
from itertools import pairwise
from pathlib import Path

import chromium
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


def find(within, selector):
    return within.find_elements(By.CSS_SELECTOR, selector)


def words(row):
    return " ".join(text.get_attribute("textContent") for text in find(row, "text"))


def shown(browser):
    return [
        it.get_attribute("data-verdict") for it in find(browser, "details") if it.is_displayed()
    ]


def check_filters(browser):
    assert shown(browser) == ["failed"] * 2 + ["passed"] * 3
    [search] = find(browser, "input")
    find(browser, "button[data-verdict=passed]")[0].click()
    assert shown(browser) == ["passed"] * 3
    search.send_keys("LIMIT malformed")
    assert shown(browser) == ["passed"]
    find(browser, "button[data-verdict=failed]")[0].click()
    assert shown(browser) == [] and find(browser, "output")[0].text == "0 shown"
    search.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.BACKSPACE)
    find(browser, "button")[0].click()
    assert len(shown(browser)) == 5


def check_timeline(browser):
    failed, _, passed, *_ = find(browser, "details")
    rows = {words(row): row for row in find(failed, "svg > g")}
    for label in ["Steps", "Pending pods", "Group worker: size", "TriggeredScaleUp"]:
        assert any(text.startswith(label) for text in rows), (label, rows.keys())
    [machine] = [row for text, row in rows.items() if text.endswith("Provisioning Deleting")]
    provisioning, deleting = (bar.rect for bar in find(machine, "rect"))
    ticks = {tick.text: tick.rect for tick in find(failed, "svg > text")}
    assert ticks["0s"]["x"] < provisioning["x"] < ticks["2m"]["x"]
    assert abs(provisioning["x"] + provisioning["width"] - deleting["x"]) < 1
    assert deleting["x"] > ticks["14m"]["x"]
    assert "has been deleted" in find(failed, "tr.bad")[0].text

    assert not find(passed, "svg")[0].is_displayed()
    find(passed, "summary")[0].click()
    assert find(passed, "svg")[0].is_displayed() and not find(passed, ".failure")


def check_long_labels(browser, name):
    left = find(browser, "svg")[0].rect["x"]
    labels = find(browser, "svg .label")
    shown_labels = [
        "".join(line.get_attribute("textContent") for line in find(label, "tspan"))
        for label in labels
    ]
    assert {f"Group {name}: size", f"Group {name}: ready nodes"} <= set(shown_labels)
    boxes = [label.rect for label in labels]
    assert all(box["x"] >= left for box in boxes), boxes
    assert all(a["y"] + a["height"] <= b["y"] for a, b in pairwise(boxes)), boxes


def check_markup_stays_text(browser, markup):
    assert browser.title.startswith("Plimsoll")
    assert len(find(browser, "script")) == 1 and not find(browser, "img")
    assert markup in find(browser, "summary")[0].text
    assert markup in find(browser, "details > pre")[0].text


bug, hostile, markup, long_names, name = sys.argv[1:]
with chromium.start() as browser:
    browser.get(Path(bug).resolve().as_uri())
    check_filters(browser)
    check_timeline(browser)
    browser.get(Path(hostile).resolve().as_uri())
    check_markup_stays_text(browser, markup)
    browser.get(Path(long_names).resolve().as_uri())
    check_long_labels(browser, name)
    assert browser.get_log("browser") == []
