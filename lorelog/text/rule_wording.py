"""Patterns that tell whether a sentence is an instruction, and where and how long it applies."""

from lorelog.text.patterns import pattern, vocabulary

VERB = r"""
    (?: add | answer | ask | avoid | branch | build | bump | call | check | clean | commit | create
      | delete | deploy | do | document | edit | explain | favou?r | fix | follow | format | give
      | go | import | include | indent | install | keep | leave | lint | log | make | mention
      | merge | mock | name | open | pass | pin | prefer | prefix | pull | push | put | read
      | rebase | regenerate | remove | reply | respond | restart | return | run | send | set | show
      | sign | skip | sort | speak | squash | start | stick | stop | store | support | talk | tell
      | test | treat | update | use | validate | verify | wait | work | wrap | write | be ) \b
"""
"""Verbs that open an order. Many are nouns too, so `IMPERATIVE` looks at the next words."""

IMPERATIVE = pattern(rf"""
    {VERB} ~ (?! (?: \S+ ~ ){{0,1}}?
        (?: is | are | was | were | has | takes? | fails? | needs? | lives? | must | only~works
          | requires? | happens? | goes | go~(?:to|in|through) | runs | run~(?:on|in|at) ) \b )
""")
_RULE = pattern(r"""
    (?: (?: when(?:ever)? | before | after | if | in | for | on ) \b [^,]{1,80} ,~ )?
    (?: always | never | don'?t | do~not | no~more | only~(?:ever|use) | please
      | no~ (?: \S+ ~ ){0,2} (?: in | on | ever ) | no~ \S+ $
      | i~ (?: \w+ly~ )? (?: always~ | never~ | don'?t~ | do~not~ )?
        (?: prefer | like | want | hate | dislike | expect )
      | i(?:'d|~would)~ (?: rather | prefer )
      | you~ (?: should(?:n'?t)? | must(?:n'?t)? | are~not~allowed | may~not | always | never )
      | we~ (?: always | never | prefer | (?:should|must)~(?:always|never|not) | don'?t~use )
      | (?: all | every ) ~ .{1,40} ~ (?: must | should )
      | (?:we|i)~use~ .{1,60} \b (?: not | never | instead~of | rather~than ) ) \b
""")
_CONDITION = pattern(r"(?: when(?:ever)? | before | after | if | in | for ) \b [^,]{1,80} ,~")
ONE_OFF = pattern(r"""
    \b (?: for~now | right~now | this~time | just~(?:this~)?once | today | tonight | yet
         | for~the~(?:moment|time~being) | at~the~moment | temporarily
         | (?:for|in|on|during|of)~this~
           (?: one | task | pr | change | session | commit | run | ticket | fix | step | case
             | function | method | test | refactor | conversation | chat )
         | (?:when|once|after)~you(?:'re|~are)?~(?:done|finish(?:ed)?) | afterwards
         | until~i(?:'m|~am|~get|~come) | just~finish )
    \b
""")
STANDING = pattern(r"""
    \b (?: always | never | ever | whenever | every | each~time | any~?time | from~now~on
         | going~forward | in~(?:the~)?future | in~this~(?:repo|project|codebase) ) \b
""")
_PROJECTS = r"(?: projects? | repos? | repositor(?:y|ies) | codebases? )"
_ALL_PROJECTS = rf"""
      (?: in | for | across | on ) ~ (?: every | all | any ) (?:~of)? (?:~my|~our)? ~ {_PROJECTS} \b
      (?! ~ (?: in | under | of | that | with | folder | director | file ) \b )
    | across~{_PROJECTS} | (?:no~matter|regardless~of|whatever)~(?:the~|which~|what~)?project
    | en~todos~(?:los|mis)~proyectos | dans~tous~(?:les|mes)~projets
    | em~todos~os~(?:meus~)?projetos
    | (?:in|für)~allen?~(?:meinen?~)?projekten?
    | 在?所有的?项目[中里都]* | (?:すべて|全て)のプロジェクトで
"""
_SCOPE_CUES = vocabulary("proje repo codebase global everywhere proyect 项目 プロジェクト")
# "Globally" is a scope only beside the request: "never install packages globally" is a rule.
_EVERYWHERE = pattern(rf"""
    (?: ,~ | ~ )?
    (?: {_ALL_PROJECTS} | ^ (?: globally | everywhere(?=[,:]) ) | (?<=,~) globally (?=[.!]?$)
      | (?: (?<=remember~) | (?<=remember~this~) ) (?: globally | everywhere ) )
""")


def is_rule(text: str) -> bool:
    """Whether the text says how to behave, rather than what is so."""
    condition = _CONDITION.match(text)
    return bool(_RULE.match(text) or IMPERATIVE.match(text, condition.end() if condition else 0))


def scoped(text: str) -> tuple[str, bool]:
    """Remove a phrase such as "in every project" from text, and say whether there was one."""
    if not any(map(text.lower().__contains__, _SCOPE_CUES)):
        return text, False
    rest, count = _EVERYWHERE.subn("", text, count=1)
    return (rest.lstrip(" ,:，、"), True) if count else (text, False)
