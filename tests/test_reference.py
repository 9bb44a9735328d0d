from tests.reference import FOLDER, pages


def test_the_reference_says_what_the_code_does():
    written = {page.name: page.read_text(encoding="utf-8") for page in FOLDER.iterdir()}
    assert written == pages(), "Run `make reference`."
