"""Writes the tables of src/format/tiff/epsg.c from the EPSG dataset in PROJ's database.

Usage: python scripts/epsg_tables.py PATH/proj.db
"""

import sqlite3
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "src/format/tiff"
UNIT = """(SELECT uom_code FROM axis WHERE coordinate_system_auth_name = 'EPSG'
    AND coordinate_system_code = crs.coordinate_system_code AND coordinate_system_order = 1)"""
PROJECTED = f"""SELECT code, geodetic_crs_code, {UNIT} FROM projected_crs crs
    WHERE auth_name = 'EPSG' AND code < 32767"""
PROJECTIONS = """SELECT code, conversion_code - code FROM projected_crs
    WHERE auth_name = 'EPSG' AND code < 32767"""
GEOGRAPHIC = f"""SELECT crs.code, datum_code, ellipsoid_code, prime_meridian_code, {UNIT} = 9105
    FROM geodetic_crs crs JOIN geodetic_datum datum
    ON datum.auth_name = 'EPSG' AND datum.code = datum_code
    WHERE crs.auth_name = 'EPSG' AND crs.code < 32767 AND type LIKE 'geographic%'"""
ELLIPSOIDS = """SELECT ellipsoid.code, semi_major_axis * conv_factor, conv_factor *
    coalesce(semi_minor_axis, semi_major_axis * (1 - 1 / inv_flattening))
    FROM ellipsoid JOIN unit_of_measure unit ON unit.auth_name = 'EPSG' AND unit.code = uom_code
    WHERE ellipsoid.auth_name = 'EPSG' ORDER BY ellipsoid.code"""
LENGTHS = """SELECT code, conv_factor FROM unit_of_measure
    WHERE auth_name = 'EPSG' AND type = 'length' AND name NOT LIKE '% per %' AND conv_factor
    ORDER BY code"""

Systems = dict[int, tuple[int, ...]]


def ranges(systems: Systems, others: Systems) -> list[tuple[int, ...]]:
    """Joins neighbours with the same facts, unless one of the others lies between them."""
    rows: list[tuple[int, ...]] = []
    last = None
    for code in sorted(systems | others):
        facts = systems.get(code)
        if facts and facts == last:
            rows[-1] = (rows[-1][0], code, *facts)
        elif facts:
            rows.append((code, code, *facts))
        last = facts
    return rows


def write(name: str, rows: Iterable[tuple[object, ...]], version: str) -> None:
    text = " ".join("{" + ",".join(map(str, row)) + "}," for row in rows)
    head = f"/* Made by scripts/epsg_tables.py from IOGP's EPSG dataset {version}. */\n"
    (FOLDER / f"epsg_{name}.inc").write_text(head + textwrap.fill(text, 100) + "\n")


def main() -> None:
    database = sqlite3.connect(sys.argv[1])
    (version,) = database.execute(
        "SELECT value FROM metadata WHERE key = 'EPSG.VERSION'"
    ).fetchone()
    projected, projections, geographic = (
        {int(code): tuple(map(int, facts)) for code, *facts in database.execute(query)}
        for query in (PROJECTED, PROJECTIONS, GEOGRAPHIC)
    )
    write("projected", ranges(projected, geographic), version)
    write("projections", ranges(projections, geographic), version)
    write("geographic", ranges(geographic, projected), version)
    axes = [(code, round(a, 3), round(b, 3)) for code, a, b in database.execute(ELLIPSOIDS)]
    write("ellipsoids", axes, version)
    write("lengths", database.execute(LENGTHS), version)


if __name__ == "__main__":
    main()
