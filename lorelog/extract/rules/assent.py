"""A decision made by accepting what the agent recommended, as with "ok, go with that"."""

from collections.abc import Sequence

import msgspec

from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.claims import Claim, dangles, finding_of, is_question, without_filler
from lorelog.extract.rules.decisions import gives_a_reason, names_a_choice
from lorelog.extract.rules.patterns import pattern
from lorelog.extract.rules.prose import Prose
from lorelog.extract.rules.turns import last_reply

_LONGEST_ASSENT = 80

# The whole prompt must agree. "Go with that, but…" may change the choice.
_ASSENT = pattern(r"""
    (?: (?: ok(?:ay)? | yes | yeah | yep | sure | great | fine | alright | please | then
          | makes~sense ) [ ,.!]* )*
    (?: (?: (?:let'?s~)? (?: go~with | do | use )~(?: that(?:~one)? | it | your~(?:pick|suggestion
                                                                          |recommendation) )
          | go~(?:ahead|for~it) | sounds~good | agreed | i~agree )
        (?: ,?~(?:then|please|thanks) )? [ ,.!]* )+
""")
_RECOMMENDATION = pattern(r"""
    (?: i (?:'d|~would)? ~ (?: recommend | suggest ) | i(?:'d|~would)~ (?: go~with | pick | use )
      | my~recommendation~is (?:~to)? | recommendation: )
    ~ (?: (?: that~ )? (?: we | you ) ~ )? (?: using~ | use~ | going~with~ | go~with~ )?
""")


def accepted(steps: Sequence[Step], index: int) -> list[Finding]:
    """The agent's last reply must recommend exactly one thing, and say why."""
    prompt = steps[index].capture.text.strip().replace("’", "'")
    if len(prompt) > _LONGEST_ASSENT or not _ASSENT.fullmatch(prompt):
        return []
    if (reply := last_reply(steps, index)) is None:
        return []
    sentences = Prose(reply.capture.text[-6000:], typed=False).sentences()
    texts = (without_filler(sentence.text) for sentence in sentences)
    choices = [text[found.end() :] for text in texts if (found := _RECOMMENDATION.match(text))]
    if len(choices) != 1:
        return []
    (choice,) = choices
    if is_question(choice) or dangles(choice):
        return []
    if not (names_a_choice(choice) and gives_a_reason(choice)):
        return []
    # The words are the agent's, and are treated as such. The prompt only completes the finding.
    finding = finding_of(Claim("decision", f"Agreed on: {choice}"), [reply])
    return [msgspec.structs.replace(finding, sources=(reply, steps[index]))]
