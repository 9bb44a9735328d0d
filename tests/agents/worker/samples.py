"""Small documents, built here so that no binary fixture is needed."""

import io
from zipfile import ZipFile

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def _names(**pairs):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in pairs.items()})


def pdf(*pages):
    writer = PdfWriter()
    font = _names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page = writer.add_blank_page(300, 300)
        page[NameObject("/Resources")] = _names(Font=_names(F1=font))
        content = DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(out := io.BytesIO())
    return out.getvalue()


def docx(body):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with ZipFile(out := io.BytesIO(), "w") as archive:
        xml = f'<document xmlns="{namespace}"><body>{body}</body></document>'
        archive.writestr("word/document.xml", xml)
    return out.getvalue()


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
