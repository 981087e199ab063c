"""The workbook of `check`: answers to code, with a column to tick for each key point."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kpa_ray.corpus.codebook import KeyPoint, lineages
from kpa_ray.corpus.labels.checked import ANSWERS_SHEET, CODEBOOK_SHEET
from kpa_ray.corpus.labels.ticks import NO_KEY_POINT, column_titles
from kpa_ray.io.export import write_table
from kpa_ray.io.files import new_file
from kpa_ray.io.workbooks import new_workbook, storable
from kpa_ray.study.questions import Question

_HELP = (
    "Read each answer, and type x under every key point that it makes.",
    f"If it makes none, type x under '{NO_KEY_POINT}'. If you cannot tell, type ? in that cell.",
    "Work from the top without skipping rows. You may stop at any row.",
    "Then save the file, and run: kpa-ray recount STUDY --checked THIS-FILE",
)
_TEXT_WIDTH, _LINE_HEIGHT, _TALLEST_ROW = 70, 15, 409


def write_coding_sheet(path: Path, questions: Sequence[Question]) -> None:
    """A sheet for each topic, and the codebook. In any other format, one table of all topics."""
    tables = [_table(question, len(questions) > 1) for question in questions]
    if path.suffix.lower() != ".xlsx":
        write_table(pd.concat(tables), path)
        return
    with new_file(path) as draft, new_workbook(draft) as workbook:
        for number, (question, table) in enumerate(zip(questions, tables, strict=True), 1):
            title = f"{ANSWERS_SHEET} {number}" if len(questions) > 1 else ANSWERS_SHEET
            _fill_answers(workbook, workbook.add_worksheet(title), table, _in_families(question))
        _fill_codebook(workbook, workbook.add_worksheet(CODEBOOK_SHEET), questions)


def _in_families(question: Question) -> list[KeyPoint]:
    points, lines = question.key_points, lineages(question.key_points)
    order = sorted(range(len(points)), key=lambda at: (points[at].is_catch_all, lines[at][::-1]))
    return [points[at] for at in order]


def _table(question: Question, with_topic: bool) -> pd.DataFrame:
    answers = question.answers
    columns: dict[str, Any] = {"arg_id": [answer.id for answer in answers]}
    columns |= {"wave": [str(answer.wave) for answer in answers]} if answers[0].wave else {}
    columns |= {"topic": question.name} if with_topic else {}
    if any(answer.stance for answer in answers):
        columns["stance"] = [{1: "pro", -1: "con", 0: ""}[answer.stance] for answer in answers]
    columns["argument"] = [answer.text for answer in answers]
    ticks = dict.fromkeys([NO_KEY_POINT, *column_titles(_in_families(question))], "")
    return pd.DataFrame(columns | ticks)


def _fill_answers(workbook: Any, sheet: Any, table: pd.DataFrame, points: list[KeyPoint]) -> None:
    first = list(table.columns).index(NO_KEY_POINT)
    box = {"border": 1, "border_color": "#C8C8C8", "text_wrap": True}
    head = box | {"bold": True, "bg_color": "#DCEBF7", "valign": "bottom"}
    tick = box | {"align": "center", "valign": "vcenter", "num_format": "@"}
    plain, upright = map(workbook.add_format, (head, head | {"rotation": 90, "align": "center"}))
    text = workbook.add_format(box | {"valign": "top"})
    stripes = [workbook.add_format(tick | {"bg_color": each}) for each in ("#FFFFFF", "#F3F6F9")]
    sheet.freeze_panes(1, first)
    sheet.set_row(0, 170)
    sheet.set_selection(1, first, 1, first)
    for at, name in enumerate(table.columns):
        widths = {"argument": _TEXT_WIDTH, "topic": 20}
        sheet.set_column(
            at, at, widths.get(name, 9) if at < first else 3 + 2.2 * min(len(name) // 21, 5)
        )
        sheet.write_string(0, at, storable(name), plain if at < first else upright)
    sheet.write_comment(0, first - 1, "\n".join(_HELP), {"x_scale": 3, "y_scale": 2})
    for at, point in enumerate(points, first + 1):
        sheet.write_comment(0, at, storable(point.wording[:2000]), {"x_scale": 3, "y_scale": 2})
    for number, row in enumerate(table.to_dict("records"), 1):
        lines = sum(1 + len(line) // _TEXT_WIDTH for line in row["argument"].splitlines())
        lines = max(lines, 1 + len(row.get("topic", "")) // 20)
        sheet.set_row(number, min(_LINE_HEIGHT * lines + 6, _TALLEST_ROW))
        for at, cell in enumerate(row.values()):
            if at < first:
                sheet.write_string(number, at, storable(cell), text)
            else:
                sheet.write_blank(number, at, None, stripes[at % 2])
    marked = workbook.add_format({"bg_color": "#BFE3C6"})
    rule = {"type": "no_blanks", "format": marked}
    sheet.conditional_format(1, first, len(table), len(table.columns) - 1, rule)


def _fill_codebook(workbook: Any, sheet: Any, questions: Sequence[Question]) -> None:
    bold, text = map(workbook.add_format, ({"bold": True}, {"text_wrap": True, "valign": "top"}))
    for at, width in enumerate((10, 50, 80, 12, 40)):
        sheet.set_column(at, at, width)
    for number, line in enumerate(_HELP):
        sheet.write_string(number, 0, line)
    names = "key_point_id", "key_point", "description", "parent_id", "topic"
    sheet.write_row(len(_HELP) + 1, 0, names, bold)
    points = (point for question in questions for point in _in_families(question))
    for number, k in enumerate(points, len(_HELP) + 2):
        for at, cell in enumerate((k.id, k.text, k.description, k.parent_id, k.topic)):
            sheet.write_string(number, at, storable(cell), text)
