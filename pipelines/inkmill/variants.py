"""One key for all the forms of a Chinese character, so that 为, 為 and 爲 find each other. Never for stored text."""

import unicodedata
from functools import cache
from pathlib import Path

import opencc

TABLE = Path(__file__).with_suffix(".txt")
# Forms that are frequent in woodblock prints and manuscripts, each after the usual one. The list is model-written.
CARVED_FORMS = """
陰隂 遠逺 會㑹 歲嵗歳𡻕 寶寳 德徳悳 高髙 曾曽 歷歴厯 曆暦 眾衆 即卽 既旣 真眞 教敎 清淸 青靑 為爲 偽僞 並竝 併倂
於扵 往徃 從従 兩両 內内 別别 卻却 參叅 收収 呂吕 吳吴呉 喪䘮 嘗甞嚐 器噐 回囘囬 因囙 圖圗啚 土圡 垂埀 場塲 增増
壯壮 處䖏処 夢夣 奇竒 妒妬 姊姉 宜冝 富冨 寫冩 寬寛 將将 專専 尚尙 屬属 峰峯 島㠀 嶽岳 帶帯 幾㡬 庶庻 廉亷
廟庿 廣広 強强 彥彦 微㣲 徵徴 恆恒 恥耻 悅悦 惡悪 惠恵 慎愼 懷懐 戶户戸 所𠩄㪽 拔㧞 拜拝 掃埽 插挿揷 揭掲 搖揺
攜携擕 敘叙敍 斷㫁 旨㫖 明眀朙 昔㫺 時旹 晉晋 最㝡 望朢 本夲 朵朶 查査 柳桞栁 棄弃 概槩槪 樣様 橫横 款欵 步歩 歸㱕帰
段叚 每毎 污汙汚 沉沈瀋 沒没 涉渉 涼凉 淚涙 淵渊 深㴱 游㳺 溫温 滿満 潛潜 濕溼 災灾烖 煙烟 熙煕熈 爭争 爾尔尒 牆墻
狀状 玄𤣥 珍珎 瑣𤨏 產産 留畱畄 略畧 畫畵 疏疎踈 痴癡 發𤼵発 皋臯皐 睹覩 祕秘 祿禄 稟禀 稱穪 穎頴 窗窓窻牕 競竸 答荅
等䓁 節莭 算筭 糧粮 絕絶 經経 綠緑 綿緜 線綫 緣縁 總緫縂摠捴 繼継 罰罸 美羙 群羣 翻飜 耆𦒿 聯聫聮 聰聦聡 職軄 肯肎
胸胷 能䏻 腳脚 臥卧 舉擧 舊𦾔 船舩 莊荘 著着 蓋葢盖 藏蔵 蘇蘓 虛虚 裡裏 覺覚 解觧 譯訳 說説 諡謚 豐豊 貌皃
賓賔 賴頼 贊賛 走赱 跡迹蹟 軟輭 輒輙 辭辤 迴廻 遊逰 達逹 遲遅 邊邉 郎郞 鄉鄕郷 鄰隣 醫毉 釋釈 野埜 鉤鈎 錄録
鎖鎻 鎮鎭 鐵鐡 鑒鑑鍳 間閒閑 閱閲 關闗関 陷䧟 隱隠 隸隷𨽻 雙䨇 雜襍雑 雞鷄 靈霊 靜静 面靣 韻韵 類𩔖 顏顔 顛顚 顧頋
飲飮 驗騐 體躰軆 髮髪 鬥鬭鬬闘 鹽塩 麵麪 黃黄 黑黒 鼓皷 齊斉 龍竜 龜亀 冊册 決决 況况 減减 凡凢 函圅 劍劒劔剱
鳳鳯 彝彞彛 弊獘 懶嬾 眉睂 讚讃 迥逈
"""
_BIG5_LEVEL_ONE = b"\xa4\x40", b"\xc6\x7e"


@cache
def fold(character: str) -> str:
    """Simplified, since that is where most forms meet. It also joins a few distinct words, such as 後 and 后."""
    character = unicodedata.normalize("NFKC", character)
    # A simplified character first becomes traditional, so that it lands where that form's variants do.
    character = _usual(character if is_common(character) else _converter("s2t").convert(character))
    for region in ("jp2t", "hk2t"):
        if not is_common(character) and is_common(converted := _converter(region).convert(character)):
            character = _usual(converted)
    simplified: str = _converter("t2s").convert(character)
    return simplified


def is_common(character: str) -> bool:
    """Among the 5,401 everyday traditional characters of Big5."""
    return _BIG5_LEVEL_ONE[0] <= character.encode("big5", "replace") <= _BIG5_LEVEL_ONE[1]


def _usual(character: str) -> str:
    return _usual_forms().get(character, character)


@cache
def _usual_forms() -> dict[str, str]:
    lines = [line for line in TABLE.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    carved, listed = (
        {form: group[0] for group in groups.split() for form in group[1:]} for groups in (CARVED_FORMS, " ".join(lines))
    )
    return {form: carved.get(usual, usual) for form, usual in listed.items()} | carved


@cache
def _converter(name: str) -> opencc.OpenCC:
    return opencc.OpenCC(name)
