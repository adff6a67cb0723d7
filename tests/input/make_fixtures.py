"""Saves fixtures/corpus.jsonl in the binary formats. Needs pyarrow, python-docx and fpdf2."""

import json
from datetime import datetime
from pathlib import Path

import docx
import pyarrow as pa
import pyarrow.parquet as pq
from fpdf import FPDF

FOLDER = Path(__file__).parent / "fixtures"
ROWS = [json.loads(line) for line in (FOLDER / "corpus.jsonl").read_text(encoding="utf-8").splitlines()]


def save_parquet(compression, date_type, price_type):
    columns = {name: [row.get(name) for row in ROWS] for name in ROWS[0]}
    columns["date"] = pa.array([day and datetime.fromisoformat(day) for day in columns["date"]]).cast(date_type)
    columns["price"] = pa.array(columns["price"]).cast(price_type)
    pq.write_table(pa.table(columns), FOLDER / f"{compression}.parquet", compression=compression, row_group_size=2)


def save_pdf(row):
    pdf = FPDF()
    pdf.set_title(row["title"])
    pdf.add_page()
    pdf.set_font("Helvetica", "B", 18)
    pdf.cell(text=row["title"])
    pdf.set_font("Helvetica", size=11)
    for paragraph in row["text"].split("\n\n"):
        pdf.ln(16)
        pdf.multi_cell(0, 5, paragraph)
    pdf.output(FOLDER / "pdf" / f"{row['id']}.pdf")


def save_docx(row):
    document = docx.Document()
    document.add_heading(row["title"], 0)
    first, *others = row["text"].split("\n\n")
    # Word cuts a paragraph into runs anywhere, even inside a word.
    document.add_paragraph(first[:6]).add_run(first[6:]).bold = True
    for paragraph in others:
        document.add_table(1, 1).cell(0, 0).text = paragraph
    # The template's unused styles are nine tenths of the file.
    document.styles.element.clear()
    for key, relation in list(document.part.rels.items()):
        if "stylesWithEffects" in relation.reltype:
            del document.part.rels[key]
    document.save(FOLDER / "docx" / f"{row['id']}.docx")


save_parquet("snappy", pa.timestamp("ns"), pa.float64())
save_parquet("zstd", pa.date32(), pa.float32())
save_parquet("gzip", pa.timestamp("ms", "UTC"), pa.decimal128(8, 2))
save_parquet("lz4", pa.timestamp("us"), pa.float64())
for kind, save in [("pdf", save_pdf), ("docx", save_docx)]:
    (FOLDER / kind).mkdir(exist_ok=True)
    for row in ROWS:
        save(row)
