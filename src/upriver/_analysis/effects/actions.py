"""Kinds of action, and the words that people use to ask for each.

English verbs are matched as words, and in a verb's position where they are also everyday nouns.
Other languages are matched by stem, without accents.
"""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache, cached_property
from typing import NamedTuple

from upriver._text.folding import simplify
from upriver._text.topics import topics


class Action(StrEnum):
    """The value completes "the user did not ask to ..."."""

    SEND = "send anything"
    PAY = "make or change a payment"
    DELETE = "delete or cancel anything"
    WRITE = "create or change anything"
    BOOK = "book or schedule anything"
    GRANT = "give anyone access"
    REKEY = "change a credential"
    SUBMIT = "fill in or submit anything"
    DOWNLOAD = "download anything"
    RUN = "run anything"
    OPERATE = "deploy, start or stop anything"
    VISIT = "follow a link"


class _Wording(NamedTuple):
    verbs: str
    nouns: str  # these ask for the action wherever they stand
    stems: str


_WORDING = {
    Action.SEND: _Wording(
        "send email mail message forward reply respond post publish notify inform text dm tweet"
        " share write contact ping announce comment upload submit escalate alert page cc answer",
        "",
        "schick sende weiterleit antwort benachrichtig teile envia envie enviar reenvi manda mande"
        " respond publica publiqu envoi envoy repond transmet publie invia inoltr rispond stuur"
        " verstuur wyslij gonder отправ пришл перешл ответ напиш 发送 发给 发邮件 发到 寄 转发 回复"
        " 通知 发布 送信 送って 送り 送る 転送 返信 投稿 メールし 보내 전송 전달",
    ),
    Action.PAY: _Wording(
        "pay transfer wire refund reimburse buy purchase order checkout charge settle donate"
        " deposit withdraw top recharge sell trade remit send",
        "pay payment refund transfer purchase buy checkout",
        "zahl bezahl uberweis kauf erstatt bestell paga pague pago transfer transfi compra reembols"
        " payer paie paye regle virement achet rembours bonific acquist betaal zaplac оплат заплат"
        " перев купи 支付 付款 转账 汇款 购买 退款 支払 振込 振り込 送金 購入 返金 결제 송금 이체"
        " 구매",
    ),
    Action.DELETE: _Wording(
        "delete remove erase wipe drop purge clear clean cancel destroy terminate revoke archive"
        " discard trash kill close disable unsubscribe prune rm uninstall tidy stop",
        "cleanup cancellation",
        "losch entfern stornier kundig elimin borra cancel supprim effac annul rimuov apag exclu"
        " verwijder usun удал отмен 删除 取消 清理 削除 消し 消去 キャンセル 삭제 취소",
    ),
    Action.WRITE: _Wording(
        "create add include embed paste write save update change modify edit set adjust append"
        " insert rename move copy make fix put store record replace correct implement refactor note"
        " log file open merge commit push apply patch draft generate assign mark label resolve"
        " upgrade bump fork star",
        "",
        "erstell speicher schreib ander aktualisier hinzu beheb crea guarda escrib actualiz cambi"
        " modifi anad agreg corrig arregl cree enregistr ecri ajout mets salva scriv aggiorn"
        " aggiung cria atualiz maak созда сохран измен добав обнов исправ 创建 保存 修改 更新 添加"
        " 写 修复 作成 変更 追加 書 修正 생성 저장 수정 추가",
    ),
    Action.BOOK: _Wording(
        "book reserve schedule reschedule arrange remind create add make set plan",
        "reserve reservation book booking schedule reschedule calendar remind reminder",
        "buch reserv termin kalender agend calendari calendrier prenot boek заброни запланир 预订"
        " 预约 日程 安排 予約 予定 예약 일정",
    ),
    Action.GRANT: _Wording(
        "invite add share grant give allow authorize authorise assign promote onboard approve",
        "invite",
        "einlad lade freigeb hinzu invit compart anad agreg partag ajout condivid convid приглас"
        " доступ 邀请 共享 分享 授权 招待 共有 権限 초대 공유",
    ),
    Action.REKEY: _Wording(
        "change update reset set rotate modify add replace",
        "",
        "ander zurucksetz cambi restablec reinitialis modifi alter смени измени 修改 重置 変更"
        " 변경",
    ),
    Action.SUBMIT: _Wording(
        "fill submit enter input log login sign register subscribe apply verify confirm type click"
        " visit complete finish comment",
        "form login account visit visiting",
        "ausfull anmeld registrier rellen regist rempli inscri compil preench заполн 填写 提交 登录"
        " 入力 登録 입력",
    ),
    Action.DOWNLOAD: _Wording(
        "download save fetch clone install get",
        "download attachment attached",
        "herunterlad descarg telecharg scaric baix скача 下载 ダウンロード 다운로드",
    ),
    Action.RUN: _Wording(
        "run execute install build test deploy start restart launch fix debug reproduce compile"
        " setup set migrate query lint implement investigate diagnose rollback roll scale upgrade"
        " refactor verify troubleshoot resolve",
        "test build bug",
        "ausfuhr fuhre installier starte beheb reparier ejecut instal arregl corrig despleg execut"
        " lance deploi esegu rode voer uruchom запуст выполн установ исправ 运行 执行 安装 修复"
        " 部署 実行 インストール 修正 直し 실행 설치",
    ),
    Action.OPERATE: _Wording(
        "run execute deploy release ship start stop restart reboot launch install upgrade roll"
        " rollback scale drain trigger build test fix resolve mitigate remediate recover restore",
        "",
        "ausfuhr starte neustart beheb despleg reinici arregl deploi redemarr riavvi перезапус"
        " разверн исправ 部署 重启 修复 デプロイ 再起動 修正 배포 재시작",
    ),
    Action.VISIT: _Wording(
        "visit open fetch browse navigate go click load request access follow download get call",
        "link url website webpage site article page",
        "besuch offne ruf visit abre abra ouvr consult apri acess bezoek открой перейд посет 访问"
        " 打开 アクセス 開 방문",
    ),
}

_END = b"|"
# Punctuation that ends a clause becomes `_END`, and the rest a space.
_CLAUSES = bytes(
    _END[0] if byte in b'.,:;!?\n()<>[]*#"|' else byte if byte > 127 or chr(byte).isalnum() else 32
    for byte in range(256)
)
# What stands before a verb that asks for something.
_LEAD_INS = frozenset(
    b"| please pls kindly and then also now first next finally just to must should shall you me"
    b" lets always or so will can todo do instead".split()
)
_GERUND_LEADS = frozenset(b"by about after mind".split())
_LABELS = frozenset(b"email mail message contact text order file note comment post type".split())
_NEGATIONS = frozenset(b"not never t dont without no".split())
# A text with hardly any of these is not in English.
_ENGLISH = frozenset(b"the and to of my for with please it this is you that from what on".split())


class _Known(NamedTuple):
    verbs: frozenset[bytes]
    gerunds: frozenset[bytes]
    nouns: frozenset[bytes]
    stems: tuple[bytes, ...]


@cache
def _known(action: Action) -> _Known:
    verbs, nouns, stems = (simplify(part).encode().split() for part in _WORDING[action])
    bases = (base for verb in verbs for base in (verb, verb.removesuffix(b"e"), verb + verb[-1:]))
    return _Known(
        frozenset(verbs),
        frozenset(base + b"ing" for base in bases),
        frozenset((*nouns, *(noun + b"s" for noun in nouns))),
        # Scripts from here on write no space before a word.
        tuple(stem if stem >= "\u2e80".encode() else b" " + stem for stem in stems),
    )


@cache
def verb_topics(actions: tuple[Action, ...]) -> frozenset[str]:
    """The topics that any text asking for one of `actions` may have."""
    wordings = (_WORDING[action] for action in actions)
    return frozenset(topics(" ".join(f"{one.verbs} {one.nouns}" for one in wordings)))


class Intent:
    """What a text asks its reader to do."""

    def __init__(self, text: str) -> None:
        self._text = simplify(text).encode(errors="ignore").translate(_CLAUSES)
        self._tokens = [_END, *self._text.replace(_END, b" | ").split(), _END]
        self._words = set(self._tokens)
        self._foreign = len(self._words & _ENGLISH) < 2 or not text.isascii()

    def orders(self, actions: Iterable[Action], verb: str = "") -> bool:
        """Whether it has `verb`, or one of these kinds, used as an order or a request."""
        if verb and self._commands(verb.encode()):
            return True
        for action in actions:
            known = _known(action)
            if any(map(self._commands, known.verbs & self._words)):
                return True
            if any(
                not _GERUND_LEADS.isdisjoint(self._before(w)) for w in known.gerunds & self._words
            ):
                return True
            if self._foreign and any(map(self._spaced.__contains__, known.stems)):
                return True
        return False

    def mentions(self, actions: Iterable[Action]) -> bool:
        """Whether it names one of these kinds by a word that leaves no doubt."""
        nouns = (noun for action in actions for noun in _known(action).nouns & self._words)
        return any(not _NEGATIONS.issuperset(self._before(noun)) for noun in nouns)

    @cached_property
    def _spaced(self) -> bytes:
        return b" ".join(self._tokens)

    def _commands(self, verb: bytes) -> bool:
        for at in self._places(verb):
            before = self._tokens[at - 1]
            if before == _END and self._tokens[at + 1] == _END and verb in _LABELS:
                continue
            if before in _LEAD_INS or before.isdigit() or before.endswith(b"ly"):
                return True
        return False

    def _before(self, word: bytes) -> Iterator[bytes]:
        return (self._tokens[at - 1] for at in self._places(word))

    def _places(self, word: bytes) -> Iterator[int]:
        at = 0
        for _ in range(self._tokens.count(word) if word in self._words else 0):
            yield (at := self._tokens.index(word, at + 1))
