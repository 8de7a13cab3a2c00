import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from running import served

VIEWS = ["read-next", "book", "book?id=the-hobbit", "predict", "tag-map", "insights", "status"]
MARKUP = "<img src=x onerror=alert(1)><b>Bold</b> & 'Co'"
CHART = "() => Chart.getChart(document.querySelector('canvas'))"


def wait_until_loaded(page):
    expect(page.locator("h1")).to_be_visible()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def open_view(page, view):
    page.goto("about:blank")
    page.goto(f"/#/{view}")
    wait_until_loaded(page)


def pick(page, query, title):
    """Search for a book and select the first result, using only the keyboard."""
    page.get_by_role("combobox", name=re.compile("author$|their books")).focus()
    page.keyboard.type(query)
    expect(page.locator("[role=option][aria-selected=true]")).to_contain_text(title)
    page.keyboard.press("Enter")


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def dataset_sizes(page):
    return page.evaluate(f"({CHART})().data.datasets.map((dataset) => dataset.data.length)")


def test_picking_rating_filtering_and_comparing_change_the_list(visit, sample_server):
    with visit(sample_server) as page:
        expect(page.get_by_text("Every reader, rating and count is simulated")).to_be_visible()
        expect(page.get_by_role("heading", name="Popular, until")).to_be_visible()
        pick(page, "leviathan", "Leviathan Wakes")
        expect(page.locator("ol.books li", has_text="Caliban's War")).to_contain_text("Expanse")

        page.get_by_role("button", name="Rate 5 of 5").press("Enter")
        expect(page.locator(".call")).to_contain_text('"rating":5')
        page.get_by_text("Filters", exact=True).click()
        page.get_by_label("With the tags").fill("Vampires")
        expect(page.locator("ol.books")).not_to_contain_text("Caliban's War")
        expect(page.locator("ol.books")).to_contain_text("Dracula")

        page.get_by_label("Compare with").select_option("popular")
        expect(page.locator("ol.books")).to_have_count(2)
        page.get_by_label("With the tags").fill("no such tag")
        expect(page.get_by_text("No book passes these filters.")).to_have_count(2)


def test_the_displayed_curl_command_returns_the_displayed_list(visit, sample_server):
    with visit(sample_server) as page:
        pick(page, "emma", "Emma")
        expect(page.get_by_role("heading", name="For you")).to_be_visible()
        curl = page.locator(".call pre").first.text_content()
        output = subprocess.check_output(f"{curl} --silent --noproxy '*'", shell=True)
        titles = [item["title"] for item in json.loads(output)["items"]]
        expect(page.locator("ol.books .title")).to_have_text(titles)


def test_an_export_fills_the_shelf_and_is_not_stored(visit, sample_server, sample_settings):
    export = (
        "Book Id,Title,Author,ISBN,ISBN13,My Rating,Exclusive Shelf,Private Notes\n"
        '1,"Dune (Dune, #1)",Frank Herbert,="",="",4,read,my-private-note\n'
        '2,Emma,Jane Austen,="",="",0,to-read,\n'
        '4,The Hobbit,J.R.R. Tolkien,="",="",0,did-not-finish,\n'
        '3,An Unknown Book,No Body,="",="",5,read,\n'
    )

    def upload(text):
        file = {"name": "export.csv", "mimeType": "text/csv", "buffer": text.encode()}
        page.locator("input[type=file]").set_input_files(file)

    with visit(sample_server, expected=[400]) as page:
        upload("not,an\nexport,file\n")
        expect(page.get_by_role("alert")).to_contain_text("Goodreads")
        upload(export)
        expect(section(page, "Your shelf").locator(".title")).to_have_text(["Dune"])
        expect(page.get_by_role("button", name="Rate 4 of 5", pressed=True)).to_be_visible()
        expect(page.get_by_text("1 not found")).to_be_visible()
        expect(page.locator("ol.books")).to_contain_text("Dune Messiah")
        expect(page.locator(".call")).to_contain_text("exclude_work_ids")
        assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    files = (path for path in sample_settings.home.rglob("*") if path.is_file())
    assert not any(b"my-private-note" in path.read_bytes() for path in files)


def test_a_book_shows_its_editions_series_similar_books_and_features(visit, sample_server):
    with visit(sample_server, "/#/book") as page:
        pick(page, "catching fire", "Catching Fire")
        series = section(page, "The Hunger Games").locator(".title")
        expect(series).to_have_text(["The Hunger Games", "Catching Fire", "Mockingjay"])
        expect(section(page, "Editions").locator("tbody tr")).to_have_count(2)
        expect(section(page, "Similar books").locator("li")).to_have_count(8)
        view = page.locator(".view").first
        expect(view.locator("summary")).to_contain_text("Last changed")
        expect(view.locator("tr", has_text="Pages.")).to_contain_text("391")


def test_a_described_book_gets_the_rating_that_the_api_gives(visit, sample_server):
    with visit(sample_server, "/#/predict") as page:
        with page.expect_response(
            lambda r: "Stephen King" in (r.request.post_data or "")
        ) as response:
            page.get_by_label("Authors").fill("Stephen King")
        [prediction] = response.value.json()["predictions"]
        wait_until_loaded(page)
        figures = page.locator(".figures dd")
        expect(figures.nth(0)).to_contain_text(f"{prediction['predicted_rating']:.2f}")
        expect(figures.nth(1)).to_contain_text(f"{prediction['low']:.2f}")
        bar_values = page.evaluate(f"({CHART})().data.datasets[0].data")
        total = prediction["contributions"][0]["contribution"] + sum(bar_values)
        assert total == pytest.approx(prediction["predicted_rating"], abs=0.01)


def test_misspelt_names_are_picked_and_suggested(visit, sample_server):
    with visit(sample_server, "/#/book") as page:
        pick(page, "the hobit by tolkein", "The Hobbit")
        expect(page.get_by_role("heading", name="The Hobbit").first).to_be_visible()
    with visit(sample_server, "/#/predict") as page:
        page.get_by_label("Authors").fill("Stephen Kign")
        expect(page.get_by_text("Did you mean Stephen King?")).to_be_visible()


def test_each_tag_map_can_be_searched_coloured_zoomed_and_opened(visit, sample_server):
    with visit(sample_server, "/#/tag-map") as page:
        for kind in ("people", "places", "times", "subjects"):
            page.get_by_role("combobox", name="Map of").select_option(kind)
            expect(page.get_by_role("img", name=f"by their {kind}")).to_be_visible()
            assert sum(dataset_sizes(page)) > 100
        page.get_by_label("Colour by").select_option("rating")
        expect(page.locator(".ramp")).to_be_visible()
        page.get_by_role("button", name="Zoom in").click()
        assert page.evaluate(f"({CHART})().getZoomLevel()") > 1
        page.get_by_role("button", name="Reset").click()

        page.get_by_label("Find").fill("moby")
        expect(page.get_by_text(re.compile(r"^1 of \d+ works"))).to_be_visible()
        dataset = f"({CHART})().getSortedVisibleDatasetMetas().find((m) => m.data.length === 1)"
        page.locator("canvas").click(position=page.evaluate(f"{dataset}.data[0].getCenterPoint()"))
        expect(page.locator("h1")).to_have_text("Moby-Dick")


def test_insights_draw_an_author_engagement_importance_and_metrics(visit, sample_server):
    with visit(sample_server, "/#/insights") as page:
        pick(page, "persuasion", "Persuasion")
        expect(page.get_by_role("img", name="Jane Austen")).to_be_visible()
        assert dataset_sizes(page) == [5, 4]  # five novels, in four years
        expect(page.get_by_role("img", name="Engagement against")).to_be_visible()
        expect(page.get_by_role("img", name="Feature importance")).to_be_visible()
        expect(section(page, "Evaluation").locator("tbody tr").first).to_be_visible()


def test_status_shows_the_release_and_the_import_report(visit, sample_server, snapshot):
    with visit(sample_server, "/#/status") as page:
        expect(page.locator("tr", has_text="serving")).to_contain_text(snapshot.release.name)
        expect(page.locator("tr", has_text="readers.csv")).to_contain_text("1,500")


def test_the_api_page_lists_every_route_and_tries_one(visit, sample_server):
    paths = sample_server.client.get("/openapi.json").json()["paths"]
    with visit(sample_server, "/docs") as page:
        expect(page.locator(".opblock")).to_have_count(sum(map(len, paths.values())))
        route = page.locator(".opblock", has_text="/v1/search")
        route.locator(".opblock-summary").click()
        route.get_by_placeholder("q", exact=True).fill("hobbit")
        route.get_by_role("button", name="Execute").click()
        expect(route.locator(".live-responses-table")).to_contain_text("The Hobbit")


def test_every_view_fits_a_phone_screen_in_dark_mode(visit, sample_server):
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    with visit(sample_server, **phone) as page:
        for view in VIEWS:
            open_view(page, view)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, view
            expect(page.get_by_role("alert")).to_have_count(0)
        expect(page.locator("body")).to_have_css("background-color", "rgb(22, 21, 20)")


def test_errors_are_shown_and_can_be_retried(visit, sample_server):
    with visit(sample_server, "/#/book?id=nothing", expected=[404, "ERR_FAILED"]) as page:
        expect(page.get_by_role("alert")).to_contain_text("There is no book 'nothing'")
        page.route("**/v1/console/status", lambda route: route.abort(), times=1)
        page.get_by_role("link", name="Status").click()
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("h1")).to_have_text("Status")


@pytest.fixture
def markup_server(build_home):
    """Three books with markup in every text field, no readers or ratings, and an API key."""
    texts = dict.fromkeys(("title", "publisher", "series", "subjects"), MARKUP)
    books = [{"book_id": f"<i>{n}</i>", "authors": "<b>Ann</b> Lee", **texts} for n in range(3)]
    books = [book | {"series_position": n + 1, "work_id": n} for n, book in enumerate(books)]
    with served(build_home(books, api_key="sesame")) as server:
        yield server


def test_the_api_key_is_requested_and_markup_is_shown_as_text(visit, markup_server):
    with visit(markup_server, expected=[401, 409]) as page:
        for key in ("wrong", "sesame"):
            if key == "sesame":
                expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
            page.get_by_label("Key").fill(key)
            page.keyboard.press("Enter")
        pick(page, "bold", MARKUP)
        expect(section(page, "Your shelf").locator(".title")).to_have_text(MARKUP)
        expect(page.locator("#simulated")).to_be_hidden()
        assert "sesame" not in page.content()

        expected_texts = {
            "read-next": MARKUP,
            "book?id=<i>1</i>": MARKUP,
            "predict": "cannot predict a book's rating",
            "tag-map": "Tag map",
            "insights": "The source has no counts of written reviews.",
            "status": "No event has a time",
        }
        for view, text in expected_texts.items():
            open_view(page, view)
            expect(page.locator("main")).to_contain_text(text)
            expect(page.locator("main").locator("img, b, i")).to_have_count(0)
