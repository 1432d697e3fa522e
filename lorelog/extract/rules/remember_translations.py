"""Explicit requests to remember in Spanish, French, German, Portuguese, Chinese and Japanese."""

from ledger.kinds import MemoryKind
from lorelog.text.patterns import pattern, vocabulary
from lorelog.text.sentences import is_question

# Keywords are runs of ASCII letters, so "acuérdate" is found by "rdate".
KEYWORDS = """
    recuerda recuerde rdate acuerdate olvides cuenta souviens souvenez rappelle rappelez retiens
    retenez oublie oubliez merke merk denk denke vergiss lembre lembra esque esqueca mente
"""
_CJK_KEYWORDS = vocabulary("记住 記住 记得 别忘 不要忘 记一下 覚えて 忘れないで 記憶して")

_OPENING = pattern(r"""
    ¡? (?: (?: por~favor | s'il~(?:te|vous)~pla[iî]t | bitte | y | et | und | e ) ,?~ )?
    (?: (?: recuerd[ae] | acu[eé]rdate | no~olvides | ten~en~cuenta           # Spanish
          | (?:souviens|rappelle)[- ]toi | (?:souvenez|rappelez)[- ]vous      # French
          | ret(?:iens|enez)(?:~bien)? | n'oubliez?~pas
          | merke?~dir | denke?~(?:bitte~)?da?ran | vergiss~nicht             # German
          | lembr[ea](?:-se|-te)? | n[aã]o~(?:se~)?esque[cç]a | tenha~em~mente  # Portuguese
        ) (?: ~bitte | ~esto | ~ceci | ~disso )?
        (?: ,?~(?:de~)?que~ | ~qu' | ,?~(?=dass~) | ~?[:,]~ | ~(?P<to> de~ | (?=\w+[aei]r~) ) )
      | (?:请|請|帮我|你要)* (?: [记記]住 | 记得 | 别忘了 | 不要忘[记了] | 记一下 )  # Chinese
        (?! 我(?:功能|按钮|选项|复选框|[”"」]) | 密码 | [了吗] ) [：:，,\s]*
      | (?:これを)? (?: 覚えて(?:おいて)? | 忘れないで ) (?:ください)? [：:、]\s*  # Japanese
    )
""")
_JAPANESE_CLOSING = pattern(r"""
    (?: (?:という)?こと[をは]? | と | のを | [、，] )
    (?: 覚えて(?:おいて)? | 忘れないで | 記憶して ) (?: ください | 下さい | ね )? [。！!.]* $
""")
_RULE = pattern(r"""
      ^ (?: usa | utiliza | utilise | n'utilise | benutze | verwende | nutze | use | no~uses
          | n[aã]o~use | siempre | nunca | toujours | jamais | immer | nie | niemals | sempre ) \b
    | \b (?: prefiero | je~préfère | ich~bevorzuge | prefiro | debes | tu~dois | sollst ) \b
    | \b (?: siempre | nunca | sempre ) ~us | \b utilise~toujours | \b (?:du|wir)~(?:immer|nie)
    | 不要 | 总是 | 永远 | 始终 | 一律 | 我喜欢 | 必ず | 常に | ないで
""")


def has_cjk_keyword(text: str) -> bool:
    """Whether the text has a Chinese or Japanese word for "remember", which no space sets off."""
    return not text.isascii() and any(word in text for word in _CJK_KEYWORDS)


def request(text: str) -> tuple[MemoryKind, str] | None:
    """The kind and the claim, if the sentence asks for something to be remembered."""
    if is_question(text) or text.rstrip("。").endswith("吗"):
        return None
    if opening := _OPENING.match(text):
        claim, order = text[opening.end() :], opening["to"] is not None
        if claim.startswith("dass "):
            claim = text  # A German subordinate clause cannot stand alone.
    elif not text.isascii() and (closing := _JAPANESE_CLOSING.search(text)):
        claim, order = text[: closing.start()], False
    else:
        return None
    if len(claim) < 6:
        return None
    return "preference" if order or _RULE.search(claim) else "lesson", claim
