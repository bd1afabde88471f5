"""The page of `dripgate watch`, in real Chromium."""
import time

import pytest
from selenium.webdriver import ActionChains, Keys

from browser import chromium
from harness import eventually, free_port


@pytest.fixture
def page():
    with chromium() as driver:
        yield driver
        assert [entry for entry in driver.get_log("browser") if entry["source"] != "network"] == []


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)",
        selector,
    )


def press(page, *keys):
    ActionChains(page).send_keys(*keys).perform()


def offsets(page):
    return [int(text.split(":")[1]) for text in texts(page, ".position")]


def test_it_works_by_keyboard_and_the_url_holds_the_view(broker, watch, page):
    for topic in "apples", "pears":
        broker.create(topic)
    page.get(watch().url)
    eventually(lambda: len(texts(page, "#topics a")) == 2)
    press(page, "/", "PEA")
    assert texts(page, "#topics a") == ["pears1"]
    press(page, Keys.ENTER)
    eventually(lambda: texts(page, "#lag") == ["0"])
    press(page, "+", "p")
    eventually(lambda: "topic=pears" in page.current_url and "limit=10%2Fs" in page.current_url)
    page.refresh()
    eventually(lambda: texts(page, "#status, #lag") == ["paused", "0"])
    broker.produce("pears", "abc")
    eventually(lambda: texts(page, "#lag") == ["3"])
    press(page, "n")
    eventually(lambda: texts(page, "#records .notice") == ["3 skipped to reach the newest"])
    press(page, "p")
    broker.produce("pears", "d")
    eventually(lambda: texts(page, ".value") == ["d"])


def test_record_text_stays_text_and_json_is_folded(broker, watch, page):
    markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
    broker.create("t")
    broker.produce(
        "t",
        [markup, '{"<b>":{"id":12345678901234567890}}', b"\xff", "x" * 70000],
        key=markup,
        headers=[(markup, markup)],
    )
    page.get(watch().url + "?topic=t&from=earliest&limit=unlimited")
    eventually(lambda: len(offsets(page)) == 4)
    assert texts(page, ".value")[0] == markup and texts(page, ".body") == []
    assert texts(page, ".mark") == ["binary", "cut from 70,000 bytes"]
    for row in page.find_elements("css selector", ".record > summary")[:2]:
        row.click()
    eventually(lambda: texts(page, ".body .number") == ["12345678901234567890"])
    assert texts(page, "#records img, #records script, #records b") == [] and page.title != "1"
    page.set_window_size(380, 700)
    assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_rows_are_bounded_and_do_not_move_under_a_reader(broker, watch, page):
    broker.create("t")
    broker.produce("t", map(str, range(100_000)))
    page.get(watch().url + "?topic=t&from=earliest&limit=300/s")
    eventually(lambda: offsets(page) and offsets(page)[0] > 0)
    assert len(offsets(page)) == 500
    top_row = "return document.elementFromPoint(600, 300).closest('li').textContent"
    read = page.execute_script("document.getElementById('records').scrollTop = 500;" + top_row)
    eventually(lambda: texts(page, "#status") == ["held while you read"])
    time.sleep(0.3)
    assert page.execute_script(top_row) == read and len(offsets(page)) == 1000
    last = offsets(page)[-1]
    page.find_element("id", "follow").click()
    eventually(lambda: offsets(page)[-1] > last + 100)
    assert texts(page, "#records .notice") == []


def test_it_reconnects_without_a_gap_and_shows_faults_in_words(broker, watch, page):
    listen = "--listen", f"127.0.0.1:{free_port()}"
    server = watch(*listen)
    page.get(server.url + "?topic=t&limit=unlimited")
    eventually(lambda: "no topic named t" in texts(page, "#fault")[0])
    broker.create("t")
    broker.produce("t", "abc")
    eventually(lambda: len(offsets(page)) == 3)
    server.child.terminate()
    eventually(lambda: "is lost" in texts(page, "#fault")[0])
    broker.produce("t", "de")
    watch(*listen)
    eventually(lambda: texts(page, ".value") == list("abcde") and texts(page, "#fault") == [""])
