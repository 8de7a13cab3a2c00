#!/usr/bin/env bash
# Writes format-1.tar.xz into the current folder. Run it with commit c2ea9fb's `shelfwise` on PATH.
set -euo pipefail
archive=$PWD/format-1.tar.xz
mkdir /tmp/shop && cd /tmp/shop
export SHELFWISE_ADMIN_KEY=admin PYTHONDONTWRITEBYTECODE=1

shelfwise init .
cat >feature_repo/shop_views.py <<'END'
from feast import Field
from feast.types import Float32

import entities
from shelfwise.store.definitions import DATED, catalogue_view


def loans(context):
    return context.catalogue.events.groupby("work_id").size().rename("loans").reset_index()


work_loans = catalogue_view(
    name="work_loans",
    entity=entities.work,
    compute=loans,
    description="How often a work is taken.",
    schema=[Field(name="loans", dtype=Float32, description="Its events.", tags=DATED)],
)
END
python -c "import pathlib, shelfwise.sample as s; s.write_sample(pathlib.Path('books'), readers=400)"
shelfwise import books
shelfwise features --backfill --every YS
shelfwise train
shelfwise materialize

shelfwise serve --port 3917 &
trap 'kill $! 2>/dev/null || true' EXIT
call() {
    curl -sS --fail --retry 60 --retry-delay 1 --retry-all-errors --noproxy '*' \
        -H 'Authorization: Bearer admin' -H 'Content-Type: application/json' "127.0.0.1:3917$1" "${@:2}"
}
call /v1/feedback -d '{"events": [
    {"reader_id": "newcomer", "book_id": "dune", "rating": 5},
    {"reader_id": "newcomer", "book_id": "emma", "rating": 2, "timestamp": "2025-03-01T00:00:00Z"},
    {"reader_id": "newcomer", "book_id": "not-yet-listed", "rating": 4},
    {"reader_id": " padded ", "book_id": "dune", "rating": 3},
    {"reader_id": "sim-7", "book_id": "emma", "rating": 1}]}'
call /v1/readers/sim-7 -X DELETE

printf 'book_id,title,authors,year\nappended,The Last Tide,Ada Quill,2024\n' >new-books.csv
printf 'reader_id,book_id,rating,timestamp\nsim-1,appended,5,2025-05-01\n' >new-ratings.csv
shelfwise build --no-train --append new-books.csv new-ratings.csv

# No release holds what follows.
call /v1/feedback -d '{"events": [
    {"reader_id": "newcomer", "book_id": "the-hobbit", "remove": true},
    {"reader_id": "newcomer", "book_id": "the-hobbit", "rating": 4}]}'
call /v1/readers/sim-9 -X DELETE
kill $! && wait

rm -r books new-*.csv
tar --create --owner=0 --group=0 --sort=name . | xz -9e >"$archive"
rm -r /tmp/shop
