"""Which provider the settings choose, and which projects may use it."""

from ledger.errors import LorelogError
from ledger.event import PERSONAL, Draft
from ledger.kinds import ProvidersForbidden
from lorelog.capture.sites import Site, site_with_id
from lorelog.config.paths import Paths
from lorelog.config.providers import MODEL_KINDS, Provider
from lorelog.extract.providers.contract import Model
from lorelog.store import Store
from projections import extraction
from projections.index import Index


def model_of(provider: Provider, paths: Paths) -> Model:
    """Raises `Failure` if it cannot be built. Nothing stands in for it then."""
    from lorelog.extract.providers import claude, codex, openai

    match provider.kind:
        case "claudecli":
            return claude.Claude(provider.claudecli)
        case "codexcli":
            return codex.Codex(provider.codexcli)
        case "openai":
            return openai.OpenAiServer(provider.openai, paths.config_file.parent)
    message = f"This needs a model, and the provider is `{provider.kind}`."
    kinds = ", ".join(MODEL_KINDS)
    hint = f"Set `provider.kind`, or with `agent` `provider.other_agents`, to one of {kinds}."
    raise LorelogError("no_model", message, hint)


def cannot_start(provider: Provider, paths: Paths) -> str:
    """Why the chosen model cannot be built, if so, in words that name no file. It calls nothing."""
    if provider.kind == "agent":  # A program that is not installed has held no session.
        return cannot_start(provider.for_agent(), paths)
    if provider.kind == "openai" and not (provider.openai.base_url and provider.openai.model):
        return "The provider cannot start without the server's address and model."
    try:
        if provider.is_model:
            model_of(provider, paths)
    except LorelogError:
        wanting = "address or key" if provider.kind == "openai" else "program"
        return f"The provider cannot start: its {wanting} is unusable. `lorelog doctor` says why."
    return ""


def objection(index: Index, site: Site, provider: Provider) -> str:
    """Why nothing of this project may go to that provider, if so."""
    if site.mode == "off":
        return "the project is off"
    if provider.kind in extraction.forbidden_in(index, site.project.members):
        return f"the project forbids {provider.kind}"
    if site.mode == "local" and not provider.on_this_machine:
        return "the project is local, and the provider is not on this machine"
    return ""


def is_barred(store: Store, project_id: str, provider: Provider) -> bool:
    """Whether a memory's own project objects. The global memories have none."""
    site = site_with_id(store.index, store.settings, project_id)
    return bool(site and objection(store.index, site, provider))


def distiller_of(index: Index, site: Site, provider: Provider) -> str:
    """The provider's kind or, if the project bars it, the rules, which send nothing anywhere."""
    return "rules" if provider.is_model and objection(index, site, provider) else provider.kind


def forbid(store: Store, site: Site, kinds: set[str], *, undo: bool) -> list[str]:
    """Returns all that the project forbids now."""
    with store.writing():
        before = extraction.forbidden_in(store.index, site.project.members)
        after = sorted(before - kinds if undo else before | kinds)
        if set(after) != before:
            revision = extraction.forbidding_revision(store.index) + 1
            word = ProvidersForbidden(
                project=site.project.id, kinds=tuple(after), revision=revision
            )
            store.append([*site.unrecorded, Draft(word, PERSONAL)])
    return after
