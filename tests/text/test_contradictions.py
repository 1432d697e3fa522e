import pytest

from lorelog.text.similarity import Relation, Text, relation


def contradicts(new, old):
    return relation(Text(new), Text(old)) is Relation.CONTRADICTS


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("From now on use single quotes", "From now on use double quotes"),
        ("Use single quotes in Python", "Always use double quotes in Python"),
        ("Use single quotes", "Use double quotes, not single"),
        ("The staging box is stg-2", "staging is stg-7"),
        ("Staging listens on port 5433", "staging moved to port 5434"),
        ("The docs live in docs/site", "The docs are in web/manual"),
        ("The default branch is master", "The default branch is trunk now"),
        ("Wrap lines at 80 columns", "Wrap lines at 100 columns"),
        ("Use camelCase for keys", "Use snake_case for keys"),
        ("We use yarn here, not npm", "We moved to pnpm"),
        ("We decided to use prisma", "We stopped using prisma"),
        ("Use Python 3.11", "We use Python 3.12"),
        ("Always squash merges", "Never squash merges"),
        ("Never push to main", "From now on you can push to main"),
        ("Always add docstrings", "Stop adding docstrings"),
        ("Tests need Docker", "Tests don’t need Docker any more"),
        ("The cache is enabled in CI", "The cache is disabled in CI"),
        ("We use pnpm here, not npm", "Use npm"),
        ("Indent with tabs, not spaces", "Indent with spaces, not tabs"),
        ("Let's go with orjson because it is faster", "We don't use orjson any more"),
        ("Use Redis for sessions", "We no longer use Redis"),
        ("Use Redis for sessions", "We use Valkey for sessions now"),
        ("Use `moment` for dates", "We switched from moment to dayjs"),
        ("Use black for formatting", "Use ruff instead of black for formatting"),
        ("Use black for formatting", "Use ruff for formatting"),
        ("Answer in German", "Answer in English"),
        ("Always write commit messages in French", "Write commit messages in English"),
        ("Deploy with fly", "Deploy with render"),
        ("Put tests in tests/", "Put tests in spec/"),
        ("Write dates as ISO", "Write dates as unix timestamps"),
        ("Open PRs against develop", "Open PRs against main"),
        ("Anna is the release manager", "Tom is the release manager"),
        ("The key is kept in 1password", "The key is stored in vault"),
        ("Call me Sam", "Call me Samuel"),
        ("Use semicolons", "No semicolons"),
    ],
)
def test_another_value_or_a_negation_contradicts(old, new):
    assert contradicts(new, old)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use single quotes in Python", "Use double quotes in JSON"),
        ("Use single quotes", "Use double quotes in JSON"),
        ("staging is stg-2", "prod is prd-1"),
        ("The staging box is stg-2", "The staging database is db-7"),
        ("The staging box is stg-2", "The staging box is arm64"),
        ("The staging box is stg-2", "The staging box is slow now"),
        ("The default branch is main", "The default branch is green now"),
        ("The on-call lead is Priya", "The on-call lead is sick now"),
        ("The cache is redis-1", "The cache is 80% now"),
        ("Never push to main", "Never push to release"),
        ("Never push to main", "Always push to a branch"),
        ("Never use port 80", "Never use port 443"),
        ("Never use npm", "Never use yarn"),
        ("Never use mocks", "Use mocks for the payment API"),
        ("Port 80 is open", "Port 443 is open"),
        ("We support Python 3.11", "We now support Python 3.12"),
        ("Use the cache on node 1", "Use the cache on node 2"),
        ("Use scripts/lint.sh", "Use scripts/test.sh"),
        ("Use pytest for tests", "Use fixtures for tests"),
        ("Use Redis for sessions", "We don't use Redis for queues any more"),
        ("Use ruff and mypy", "We no longer use mypy"),
        ("Staging is stg-2 and prod is prd-1", "Staging is stg-7"),
        ("Run the tests before merging", "Run the tests after merging"),
        ("Retry if the job is finished", "Retry if the job is not finished"),
        ("Clear the npm cache", "Clear the yarn cache"),
        ("Use pnpm, not npm", "Never use npm"),
        ("Use pnpm, not npm", "Use pnpm"),
        ("Answer in German", "Answer in detail"),
        ("Write tests in Python", "Write tests in tests/"),
        ("Write code with comments", "Write code with tests"),
        ("Never deploy with make", "Never deploy with rsync"),
        ("Always test on Chrome", "Always test on Firefox"),
        ("Run the tests in CI", "Run the tests in Docker"),
        ("Anna is the release manager", "Anna is the security lead"),
        ("Use tabs", "Should we use spaces?"),
        ("", "."),
    ],
)
def test_claims_that_can_both_hold_do_not(one, other):
    assert not contradicts(one, other)
    assert not contradicts(other, one)
