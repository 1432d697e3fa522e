"""The multilingual model: who gets it, how the switch goes, and what it finds."""

import json
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest

from lorelog.embedding import files
from lorelog.embedding.files import ENGLISH, MULTILINGUAL
from lorelog.embedding.multilingual import GRAPH, MultilingualEmbedder
from lorelog.recall.backends import Backend
from lorelog.recall.language_detection import is_foreign
from lorelog.recall.vector_query import VectorQuery
from lorelog.service.workers.embedding import EmbeddingWorker
from lorelog.store.live_settings import LiveSettings
from projections.memory_queries import MemoryFilter
from tests.embedding import graph
from tests.embedding.test_model import search_check, serve_file, sweep_with_hub
from tests.support.hooks import ids_in
from tests.support.machine import eventually
from tests.support.models import real_model
from tests.support.transcripts import Claude

FACTS = [
    "服务器时钟偏差会让登录令牌提前失效",
    "发票金额一律四舍五入到分",
    "商品图片上传后要压缩成 WebP 格式",
    "夜间备份占满了磁盘，要先清理旧快照",
    "购物车在访客结账后清空",
]
UNRELATED = [
    "帮我把导航栏的颜色改成蓝色",
    "给这个递归函数写一个迭代版本",
    "把 README 翻譯成日文",
    "为什么游戏角色跳起来会穿过墙壁",
    "正则表达式怎么匹配中文标点",
    "今天天气怎么样",
]


def install(machine, model):
    """As a download would leave it."""
    source, folder = Path(real_model(model)), machine.paths.models / model.name
    for name in model.digests:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(source / name)


def type_prompts(machine, prompts, cwd=None):
    session = Claude(machine, cwd=cwd) if cwd else Claude(machine)
    for prompt in prompts:
        session.prompt(prompt)
    machine.read(session)


def choice_of(machine):
    search = machine("status")["search"]
    return search["model"], search["reason"]


@pytest.fixture
def english(machine):
    machine.search_with()
    install(machine, ENGLISH)


@pytest.mark.parametrize(
    "text",
    [
        "把 getUserById 的 cache 改成 LRU",
        "ログイン画面のエラーを直して",
        "캐시가 만료되는 이유",
        "Почему падает test_login в CI?",
        "¿Por qué falla el login con OAuth?",
        "Warum ist der Build so langsam?",
        "Pourquoi le cache est vide ?",
        "การเชื่อมต่อล้มเหลว",
    ],
)
def test_another_language_is_recognised(text):
    assert is_foreign(text)


@pytest.mark.parametrize(
    "text",
    [
        "fix flaky login test",
        'Rename "保存设置并退出程序" in zh.json',
        "Why does this fail?\n```\nОшибка: не удалось открыть файл\n```",
        "Ask José Müller and Zoë",
        "See example.com, la.example.de and en-US",
        "Set α = 0.1, β = 0.9",
    ],
)
def test_english_with_foreign_bits_is_not(text):
    assert not is_foreign(text)


def test_a_few_foreign_lines_do_not_switch_an_english_writer(machine, english):
    type_prompts(machine, [FACTS[0]] * 6 + FACTS[1:4])
    type_prompts(
        machine, FACTS + [f"Why is step {n} slow?" for n in range(30)], machine.folder("b")
    )
    machine.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    output, imports = machine.start("sweep", "--json").communicate()
    assert json.loads(output)["fallback"] is None
    assert " lorelog.embedding.local" in imports
    assert "multilingual" not in imports
    assert choice_of(machine) == ("english", "default")
    assert [path.name for path in machine.paths.models.iterdir()] == [ENGLISH.name]


def test_a_failed_download_leaves_the_english_model_working(machine, english, embedder):
    type_prompts(machine, FACTS, machine.folder("other"))
    type_prompts(machine, [f"Why is step {number} slow?" for number in range(60)])
    id = machine.save("Tokens expire when the clocks drift")
    serve_file(embedder, b"not the model")
    swept = sweep_with_hub(machine, embedder)
    assert MULTILINGUAL.name in swept["fallback"]["message"]
    assert swept["embedded"] > 60
    assert choice_of(machine) == ("english", "switching")
    assert search_check(machine, 0)["status"] == "warn"
    assert id in machine.search("time skew invalidates credentials")
    machine.search_with(model="english")
    assert machine("sweep")["fallback"] is None
    assert choice_of(machine) == ("english", "setting")


@pytest.mark.long
def test_the_service_switches_and_an_older_process_follows(machine, english):
    real_model(MULTILINGUAL)
    ids = [*map(machine.save, FACTS)]
    settings = LiveSettings(machine.paths.config_file)
    search, may_arrive = settings.valid().recall_search, threading.Event()
    service = EmbeddingWorker(machine.paths, settings)

    def download(model, models):
        may_arrive.wait(60)
        install(machine, model)

    def ask(text):
        return VectorQuery(settings=search, text=text, memories=MemoryFilter(), count=1)

    with machine.store() as store, mock.patch.object(files, "download", download):
        older = Backend(store)
        assert older.nearest(ask("disk space"))
        service.start()
        try:
            eventually(lambda: choice_of(machine) == ("english", "switching"))
            before = service.model_for(search, 10)
            assert service.is_busy
            assert service.nearest(ask("disk space"))
            may_arrive.set()
            eventually(lambda: service.model_for(search, 0) not in (None, before))
            question = ask("硬碟空間不足")
            nearest = service.nearest(question)
        finally:
            may_arrive.set()
            service.stop(10)
        assert older.nearest(question) == pytest.approx(nearest)
    assert machine("sweep")["embedded"] == 0
    assert machine.search("用户突然被登出，是不是机器时间不准")[0] == ids[0]
    assert "language other than English" in search_check(machine, 0)["summary"]


def test_prompts_get_what_they_mean_in_any_language_and_nothing_else(machine, hooks):
    machine.search_with(model_dir=real_model(MULTILINGUAL))
    ids = [*map(machine.save, FACTS)]
    with machine.store() as store:
        own = Backend(store).local
        own.complete()
        hooks.lend(own.model())
    related = {"账单的金额应该怎么取整": ids[1], "the nightly backup filled the disk": ids[3]}
    for number, prompt in enumerate([*related, *UNRELATED]):
        told = ids_in(hooks.prompt(prompt, session_id=str(number)))
        assert told[:1] == ([related[prompt]] if prompt in related else []), prompt


def test_a_damaged_file_is_named_and_does_not_bring_the_english_model_back(machine, english):
    install(machine, MULTILINGUAL)
    weights = machine.paths.models / MULTILINGUAL.name / "model.safetensors"
    weights.unlink()
    weights.write_bytes(b"?")
    id = machine.save(FACTS[0])
    found = machine("recall", "search", "时钟")
    assert (found["hits"][0]["id"], found["fallback"]["code"]) == (id, "model_damaged")
    assert choice_of(machine) == ("multilingual", "detected")


def test_cosines_are_those_of_the_publishers_model_card():
    embedder = MultilingualEmbedder(files.in_folder(Path(real_model(MULTILINGUAL))))
    texts = [
        "富士山は、静岡県と山梨県にまたがる活火山で、標高3776.12 mで日本最高峰の独立峰である。",
        "What is the tallest mountain in Japan?",
        "Wer hat das Lied Achy Breaky Heart geschrieben?",
        "ドイツの首都はどこですか？",
    ]
    vectors = np.stack([*map(embedder.unadjusted, texts)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert vectors[1:] @ vectors[0] == pytest.approx([0.8869, 0.6792, 0.7534], abs=0.015)


def test_the_graph_is_what_its_script_writes():
    assert onnx.load(GRAPH, load_external_data=False) == graph.model(), "Run `make model-graph`."
