"""The kinds of event and their bodies. This is a stored format.

A reader ignores fields that it does not know, so a field with a default may be added. A changed
meaning needs a new kind.
"""

from ledger.kinds.body import Body as Body
from ledger.kinds.body import Revision as Revision
from ledger.kinds.captures import CAPTURES as CAPTURES
from ledger.kinds.captures import AgentPaused as AgentPaused
from ledger.kinds.captures import AgentResumed as AgentResumed
from ledger.kinds.captures import Capture as Capture
from ledger.kinds.captures import Delivered as Delivered
from ledger.kinds.captures import Followed as Followed
from ledger.kinds.captures import Imported as Imported
from ledger.kinds.captures import ImportUndone as ImportUndone
from ledger.kinds.captures import Notice as Notice
from ledger.kinds.captures import Paused as Paused
from ledger.kinds.captures import Prompt as Prompt
from ledger.kinds.captures import Pruned as Pruned
from ledger.kinds.captures import Remnant as Remnant
from ledger.kinds.captures import Reply as Reply
from ledger.kinds.captures import Resumed as Resumed
from ledger.kinds.captures import ToolUse as ToolUse
from ledger.kinds.captures import Unfinished as Unfinished
from ledger.kinds.captures import Withheld as Withheld
from ledger.kinds.erasure import Erased as Erased
from ledger.kinds.erasure import ErasureNoticed as ErasureNoticed
from ledger.kinds.erasure import LinesWithheld as LinesWithheld
from ledger.kinds.erasure import NoticesHeeded as NoticesHeeded
from ledger.kinds.erasure import Tombstone as Tombstone
from ledger.kinds.erasure import ValueBanned as ValueBanned
from ledger.kinds.knowledge import KnowledgeDefined as KnowledgeDefined
from ledger.kinds.knowledge import KnowledgeRemoved as KnowledgeRemoved
from ledger.kinds.memories import MEMORY_KINDS as MEMORY_KINDS
from ledger.kinds.memories import AboutAMemory as AboutAMemory
from ledger.kinds.memories import Consolidated as Consolidated
from ledger.kinds.memories import ConsolidationUndone as ConsolidationUndone
from ledger.kinds.memories import FileSketch as FileSketch
from ledger.kinds.memories import Flag as Flag
from ledger.kinds.memories import MemoryFiled as MemoryFiled
from ledger.kinds.memories import MemoryKind as MemoryKind
from ledger.kinds.memories import MemoryMarked as MemoryMarked
from ledger.kinds.memories import MemoryOffered as MemoryOffered
from ledger.kinds.memories import MemoryRated as MemoryRated
from ledger.kinds.memories import MemoryRestored as MemoryRestored
from ledger.kinds.memories import MemoryRetracted as MemoryRetracted
from ledger.kinds.memories import MemorySaved as MemorySaved
from ledger.kinds.memories import MemorySeen as MemorySeen
from ledger.kinds.memories import Tidying as Tidying
from ledger.kinds.memories import Verb as Verb
from ledger.kinds.memories import Verdict as Verdict
from ledger.kinds.pools import Carriage as Carriage
from ledger.kinds.pools import Carried as Carried
from ledger.kinds.pools import DeviceNamed as DeviceNamed
from ledger.kinds.pools import MemberNamed as MemberNamed
from ledger.kinds.pools import PoolBound as PoolBound
from ledger.kinds.pools import PoolInjected as PoolInjected
from ledger.kinds.pools import PoolJoined as PoolJoined
from ledger.kinds.pools import PoolMoved as PoolMoved
from ledger.kinds.pools import PoolNamed as PoolNamed
from ledger.kinds.projects import Mode as Mode
from ledger.kinds.projects import ProjectAliased as ProjectAliased
from ledger.kinds.projects import ProjectCard as ProjectCard
from ledger.kinds.projects import ProjectKnownAs as ProjectKnownAs
from ledger.kinds.projects import ProjectLocated as ProjectLocated
from ledger.kinds.projects import ProjectMerged as ProjectMerged
from ledger.kinds.projects import ProjectNamed as ProjectNamed
from ledger.kinds.projects import ProjectRelated as ProjectRelated
from ledger.kinds.projects import ProjectRuled as ProjectRuled
from ledger.kinds.projects import ProjectSeen as ProjectSeen
from ledger.kinds.projects import ProvidersForbidden as ProvidersForbidden
from ledger.kinds.projects import Subject as Subject
from ledger.kinds.sessions import Distilled as Distilled
from ledger.kinds.sessions import ExtractionAgreed as ExtractionAgreed
from ledger.kinds.sessions import RecallJudged as RecallJudged
from ledger.kinds.sessions import SessionAnnotated as SessionAnnotated
from ledger.kinds.sessions import SessionCard as SessionCard
from ledger.kinds.sessions import SessionCarded as SessionCarded
from ledger.kinds.sessions import SessionHanded as SessionHanded
from ledger.kinds.sessions import SessionImported as SessionImported
from ledger.kinds.sessions import SessionServed as SessionServed

BODIES: dict[str, type[Body]] = {
    body.KIND: body
    for body in (*Body.__subclasses__(), *Capture.__subclasses__())
    if body is not Capture
}
