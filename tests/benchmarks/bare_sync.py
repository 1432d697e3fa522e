"""The yardstick for a first sync: check each event's one signature, and index them all."""

import sys
from pathlib import Path

from nacl.bindings import crypto_sign_open

from ledger.event import decode_header
from ledger.labels import label
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.store import Store

with Store(Paths.under(Path(sys.argv[1])), Settings()) as store:
    for header, signature in store.ledger.database.execute("SELECT header, signature FROM events"):
        crypto_sign_open(signature + label(b"event") + header, decode_header(header).author)
    store.index.replace()
