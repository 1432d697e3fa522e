"""Function words and everyday programming words of languages other than English.

These lists only keep words out of searches. They include negations, so they must not be used to
tell whether two texts say the same.
"""

from lorelog.text.patterns import vocabulary

# None of these is an English word, or a usual name in code.
LATIN = vocabulary("""
    aber alle als auch auf aus bei beim bitte damit dann danke das dass dem der diese diesem diesen
    dieser dieses doch durch ein eine einem einen einer einmal für gibt habe haben hier ich immer
    ist jetzt kann kannst kein keine können mal mir muss müssen nach nicht noch nochmal nur oder
    ohne schon sich sie sind soll sollen über und uns unsere vom von vor warum weil welche wenn
    werden wie wieder wir wird wurde zu zum zur
    ahora algo antes aquí cada como cómo cuál cuando cuándo después donde dónde el ella entre es
    esa ese eso esta está están este esto estos gracias hacer las los más muy necesito nuestro otra
    otro para pero por porque puede puedes que qué quiero se siempre sobre sólo también tiene todos
    un una unos vez
    agora ainda depois ela ele em essa esse isso isto mais muito não nas obrigado pela pelo pode
    quando são sempre também uma você
    après avant avec ce ces cette dans du elle encore est et été être faire faut il je la le les
    mais merci ne nous où pas peut peux pourquoi quand qui sans sont sur tous tout une vous
    alla anche che degli dei della delle dopo gli grazie nel nella perché più puoi questa questo
    senza sono tutti
    alsjeblieft deze een geen het ik maar naar niet ook voor waarom wordt zijn
    aby czy dla dlaczego jak jest już może nie oraz proszę przez się tylko żeby
    att och inte jag för från ikke jeg og är
    bir bu için ile lütfen neden değil
    adalah akan dari dengan ini itu saya tidak tolong untuk yang
    các cho của được không là này những trong và với
""")

SPACED = LATIN | vocabulary("""
    а без бы был была были было быть вам вас ваш ведь во вот все всё всех всегда вы где да давай
    давайте даже для до его ее её если есть еще ещё же за зачем здесь из или им их как какая какие
    какой когда кто ли либо меня мне может можешь можно мой мы на над надо нам нас наш не него нет
    ни но ну нужен нужна нужно об он она они оно опять от очень перед по под пожалуйста пока после
    потом потому почему при привет про просто раз сейчас снова со спасибо так также такой там тебе
    тебя теперь то тогда того тоже только тут ты уже хорошо хочу чего чем через что чтобы эта эти
    этим этих это этого этой этом этот эту
    або але буде будь від вже дякую коли ласка ми потрібно треба це цей чи чому ще що щоб як якщо
    αλλά αν από αυτή αυτό για γιατί δεν είναι ένα ευχαριστώ θα και με μια μου να οι παρακαλώ που πώς
    σε στα στη στην στο στον τα τη την της τι το τον του των
    أن أو إذا إلى إن التي الذي بعد ثم على عن عند في قبل قد كان كل كيف لا لم لماذا ما مع من هذا هذه
    هل هو هي شكرا فضلك از این با به برای در را که
    את של על עם זה לא אני מה גם אם כל
""")

EVERYDAY = """
    добавь добавить добавьте запусти запустить запустите изменение измени изменить исправь исправить
    исправьте код команда коммит закоммить метод напиши написать новый обнови обновить объясни
    ошибка покажи показать попробуй посмотри проблема проверь проверить проверьте продолжай продолжи
    проект работает работать результат сделай сделать создай создать строка тест удали удалить файл
    функция задача использовать используй
    ändere änderung änderungen datei dateien erkläre fehler führe füge funktion hinzu mach mache
    prüfe weiter zeige
    añade archivo archivos arregla cambia cambio cambios código continúa corrige ejecuta errores
    explica función haz muestra prueba pruebas revisa
    ajoute erreur fichier fonction arquivo erro função testes
"""

# The next two are found inside a run of letters. Simplified Chinese, Traditional Chinese, Japanese
# and Korean follow each other.
_IN_A_RUN = """
    为什么 怎么样 是不是 有没有 能不能 要不要 什么 怎么 如何 可以 可能 应该 需要 没有 还是 还有 还要
    或者 或是 以及 但是 不过 因为 所以 如果 然后 现在 目前 已经 一下 一个 一些 一次 一遍 一样 一直
    这个 那个 这些 那些 这样 那样 这里 那里 这边 哪里 哪些 哪个 是否 不是 就是 只是 不要 不用 不会
    不能 帮我 帮忙 给我 谢谢 麻烦 觉得 知道 看看 好像 似乎 其他 所有 全部 时候 之后 之前 刚才 刚刚
    比较 东西 而且 并且 直接 自己 关于 对于 另外
    為什麼 為何 怎麼樣 有沒有 什麼 怎麼 應該 沒有 還是 還有 還要 不過 因為 然後 現在 已經 一個 一樣
    這個 那個 這些 這樣 那樣 這裡 那裡 這邊 哪裡 哪個 不會 幫我 幫忙 給我 謝謝 麻煩 覺得 時候 之後
    剛才 剛剛 比較 東西 並且 關於 對於
    お願い 下さい 一度 場合
    그리고 그런데 하지만 어떻게 주세요 감사합니다 다시 이것 그것
"""
_LETTERS = "[吗嗎呢吧啊我你妳您他她它这這那们們是很也把をはがのにでともへ]"
# These letters are also parts of words such as 目的, 終了, 存在 and 请求.
_GUARDED = "(?<!目)的|(?<![終完])了|(?<![存所潜潛])在(?![线線庫])|(?<![申邀])[请請](?!求)"
_EVERYDAY_IN_A_RUN = """
    测试 运行 执行 修改 修复 修正 问题 错误 代码 文件 提交 继续 检查 确认 添加 增加 新增 删除
    更新 使用 功能 实现 解释 说明 总结 建议 开始 完成 处理 项目 函数 方法 结果 失败 内容
    重新 改动 任务
    測試 運行 執行 修復 問題 錯誤 程式碼 代碼 檔案 繼續 檢查 確認 刪除 實作 實現 解釋 說明 總結 建議
    開始 處理 專案 函式 函數 結果 失敗 內容 改動 任務
    テスト エラー ファイル コード コミット 実行 追加 削除 変更 説明 実装 関数 続け
    테스트 실행 수정 확인 추가 삭제 파일 코드 오류 에러 계속 커밋
"""


def _any_of(words: str) -> str:
    return "|".join(sorted(words.split(), key=len, reverse=True))


IN_A_RUN = f"({_any_of(_EVERYDAY_IN_A_RUN)})|{_any_of(_IN_A_RUN)}|{_LETTERS}|{_GUARDED}"
"""A pattern for either kind of word in unspaced text. Its one group holds an everyday word."""
