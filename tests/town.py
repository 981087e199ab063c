"""A made-up survey whose truth is known. Token overlap finds only some of its wordings."""

import numpy as np
import pandas as pd

WORDINGS = {
    "traffic": ("The traffic is terrible", "Endless jams on the ring road", "Gridlock every day"),
    "rent": ("Rents are high", "Landlords charge a fortune", "Nobody can afford a flat"),
    "bus": ("Buses are late", "The number nine never turns up"),
    "park": ("We need more parks",),
}
CHANCES = 0.35, 0.3, 0.15, 0.02
# The first two mislead token overlap.
ASIDES = "The weather is terrible", "The late show is fun", "I collect stamps", "Thanks for asking"
CODEBOOK = pd.DataFrame(
    {
        "key_point_id": list(WORDINGS),
        "key_point": ["Terrible traffic", "High rents", "Late buses", "More parks"],
    }
)


def survey(size=300, seed=0):
    """The answers, and for each of them a 1 or 0 under each key point's id."""
    random = np.random.default_rng(seed)
    ids = [f"a{seed}-{number}" for number in range(size)]
    truth = pd.DataFrame(random.random((size, 4)) < CHANCES, ids, list(WORDINGS)).astype(int)
    texts = [
        ". ".join(
            [
                *(random.choice(WORDINGS[name]) for name in WORDINGS if row[name]),
                f"{random.choice(ASIDES)}, says resident {name}",
            ]
        )
        for name, row in truth.iterrows()
    ]
    area = np.where(random.random(size) < 0.3 + 0.4 * truth["rent"], "north", "south")
    return pd.DataFrame({"id": ids, "text": texts, "area": area}), truth


def as_labels(truth):
    long = truth.rename_axis(index="arg_id", columns="key_point_id").stack()
    return long.reset_index(name="label")


def code(path, truth, rows=None):
    """Fill in a workbook of `check` as a person would, from the top. Returns the ids."""
    import openpyxl

    book, names, coded = openpyxl.load_workbook(path), CODEBOOK.set_index("key_point"), []
    for sheet in book.worksheets[:-1]:
        header, *body = sheet.iter_rows()
        for row in body[:rows]:
            coded.append(row[0].value)
            own = truth.loc[row[0].value]
            for title, cell in zip(header, row, strict=True):
                if title.value in names.index:
                    cell.value = "x" if own[names.loc[title.value].item()] else None
                elif title.value == "No key point" and not own.any():
                    cell.value = "x"
    book.save(path)
    return coded
