"""Plain sentences in eight languages, whose mean vector is what a model gives to any text.

A change to them changes every multilingual vector, and so needs a new `multilingual._METHOD`.
"""

SENTENCES = (
    "Please check why the page does not open",
    "The function returns the wrong value",
    "We changed the settings last week",
    "Add a test for this case",
    "请检查一下页面为什么打不开",
    "这个函数返回了错误的值",
    "我们上周改了设置",
    "给这种情况加一个测试",
    "請檢查一下頁面為什麼打不開",
    "這個函式回傳了錯誤的值",
    "我們上週改了設定",
    "幫這種情況加一個測試",
    "ページが開かない理由を確認してください",
    "この関数は間違った値を返します",
    "先週設定を変更しました",
    "このケースのテストを追加して",
    "페이지가 왜 열리지 않는지 확인해 주세요",
    "이 함수는 잘못된 값을 반환합니다",
    "지난주에 설정을 변경했습니다",
    "이 경우에 대한 테스트를 추가해 줘",
    "Проверь, пожалуйста, почему не открывается страница",
    "Функция возвращает неверное значение",
    "На прошлой неделе мы изменили настройки",
    "Добавь тест для этого случая",
    "Por favor, comprueba por qué no se abre la página",
    "La función devuelve un valor incorrecto",
    "Cambiamos los ajustes la semana pasada",
    "Añade una prueba para este caso",
    "Bitte prüfe, warum sich die Seite nicht öffnet",
    "Die Funktion gibt den falschen Wert zurück",
    "Wir haben letzte Woche die Einstellungen geändert",
    "Füge einen Test für diesen Fall hinzu",
)
