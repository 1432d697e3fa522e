"""A word as the text indexes hold it."""

from functools import cache

import apsw

from projections.tokens import TOKENIZER, for_query


def stem_of(word: str) -> str:
    plainly = {"include_offsets": False, "include_colocated": False}
    tokens = _tokenizer()(for_query(word)[0].encode(), apsw.FTS5_TOKENIZE_QUERY, None, **plainly)
    return next(map(str, tokens), "")


@cache
def _tokenizer() -> "apsw.FTS5Tokenizer":
    name, *arguments = TOKENIZER.split()
    return apsw.Connection(":memory:").fts5_tokenizer(name, [*arguments])
