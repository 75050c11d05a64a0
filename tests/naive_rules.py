"""Rule lists applied one row at a time, from the documented JSON form, and real engines running their exports."""

import datetime
import math
import operator
import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pyarrow as pa

COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _comparable(value, kind):
    return datetime.datetime.fromisoformat(str(value)) if kind in ("date", "datetime") else value


def passes(condition, value, kind):
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return condition["missing"]
    value = _comparable(value, kind)
    if condition["operator"] in COMPARE:
        return COMPARE[condition["operator"]](value, _comparable(condition["value"], kind))
    return (value in [_comparable(listed, kind) for listed in condition["values"]]) == (condition["operator"] == "in")


def matches(data, rule, row):
    return all(passes(c, row[c["column"]], data["columns"][c["column"]]) for c in rule["conditions"])


def first_match(data, row):
    return next((at for at, rule in enumerate(data["rules"]) if matches(data, rule, row)), len(data["rules"]))


def predict(data, rows):
    labels = [*(rule["label"] for rule in data["rules"]), data["default"]]
    return [labels[first_match(data, row)] for row in rows]


def run_python(source, rows):
    module = {}
    exec(compile(source, "rules.py", "exec"), module)
    return [module["predict"](row) for row in rows]


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run_sqlite(expression, table, separator=" "):
    def stored(value):
        if isinstance(value, datetime.datetime):
            return value.isoformat(separator)
        return value.isoformat() if isinstance(value, datetime.date) else value

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE t ({', '.join(map(_quoted, table.column_names))})")
        rows = [[stored(value) for value in row.values()] for row in table.to_pylist()]
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.num_columns)})", rows)
        return [value for (value,) in database.execute(f"SELECT {expression} FROM t")]


_duckdb = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def run_duckdb(expression, table):
    _duckdb.register("t", table.append_column("position_", pa.array(range(len(table)))))
    return [value for (value,) in _duckdb.execute(f"SELECT {expression} FROM t ORDER BY position_").fetchall()]


_POSTGRES_TYPES = {
    pa.float64(): "double precision",
    pa.float32(): "real",
    pa.int64(): "bigint",
    pa.string(): "text",
    pa.bool_(): "boolean",
    pa.date32(): "date",
    pa.timestamp("us"): "timestamp",
}
_connections = {}


def run_postgres(expression, table, url):
    if url not in _connections:
        _connections[url] = psycopg.connect(url)
    connection = _connections[url]
    columns = ", ".join(f"{_quoted(field.name)} {_POSTGRES_TYPES[field.type]}" for field in table.schema)
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE t (position_ int, {columns})")
        with cursor.copy("COPY t FROM STDIN") as copy:
            for position, row in enumerate(table.to_pylist()):
                copy.write_row([position, *row.values()])
        return [value for (value,) in cursor.execute(f"SELECT {expression} FROM t ORDER BY position_")]
