"""What the page relies on in Gradio beyond its documented interface. Most of it would stop working in silence."""

import asyncio
import inspect
from contextlib import closing
from unittest import mock

import gradio as gr
import httpx
import pytest
from gradio import networking

from voicekiln.library.projects import Library
from voicekiln_ui import server
from voicekiln_ui.access import Access
from voicekiln_ui.page import STATIC, build_page, slow_idle_queue

EARLY = (STATIC / "early.js").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def own_page_check():
    with mock.patch.object(networking, "url_ok", autospec=True) as check:
        yield check


@pytest.fixture(scope="module")
def page(tmp_path_factory, own_page_check):
    built, routes = build_page(Library(tmp_path_factory.mktemp("projects")), Access(), lambda: None)
    with closing(built):
        server._launch(built, routes, "127.0.0.1", None, None)
        yield built


def test_the_early_script_is_served_before_gradios_own(page):
    html = httpx.get(page.local_url, trust_env=False, timeout=120).text
    assert html.count(EARLY) == 1
    assert html.index(EARLY) < html.index("window.gradio_config") < html.index('<script type="module"')


@pytest.mark.parametrize(("loop", "seconds"), [("start_processing", 0.05), ("start_progress_updates", 1.0)])
def test_the_idle_queue_sleeps_as_long_as_it_is_told(loop, seconds):
    idle = gr.Blocks(analytics_enabled=False)
    slow_idle_queue(idle)
    with closing(asyncio.new_event_loop()) as events:  # of its own, since the served page's queue sleeps too
        events.call_later = mock.Mock(side_effect=InterruptedError)
        with pytest.raises(InterruptedError):
            events.run_until_complete(getattr(idle._queue, loop)())
    assert [call.args[0] for call in events.call_later.call_args_list] == [seconds]


def test_the_pages_own_queue_is_slowed(page):
    assert (page._queue.sleep_when_free, page._queue.progress_update_sleep_when_free) == (0.05, 1.0)


def test_the_browser_is_told_that_quiet_events_have_no_progress_display(page):
    quiet = [event for event in page.get_config_file()["dependencies"] if event["show_progress"] == "hidden"]
    assert quiet and all(event["show_progress_on"] == [] for event in quiet)


def test_each_picker_has_an_id_of_its_own(page):
    ids = [block.elem_id for block in page.blocks.values() if (block.elem_id or "").startswith("vk-choice-")]
    assert len(set(ids)) == len(ids) > 1


def test_launching_skips_gradios_impatient_check_of_its_own_page(page, own_page_check):
    own_page_check.assert_not_called()


def test_the_share_link_is_asked_for_as_gradio_expects(page):
    with mock.patch.object(networking, "setup_tunnel", autospec=True, return_value="http://ada.example") as tunnel:
        assert server._share(page, page.local_url).endswith("is https://ada.example")
    asked = inspect.signature(networking.setup_tunnel).bind(*tunnel.call_args.args).arguments
    assert (asked["local_host"], asked["local_port"]) == ("127.0.0.1", httpx.URL(page.local_url).port)
