"""What English wording says about a piece of a reply: that it is a name, a sentence, a courtesy or a refusal."""

import re

from missdiag_core.protocol.text import fold
from missdiag_core.protocol.values import NUMBER_WORDS


def words(text: str) -> frozenset[str]:
    """A set of words, as it is easiest to write."""
    return frozenset(text.split())


PARTICLES = words("a an the of in on at to for from by with and or de del da di du la le van von der den al el y upon")
"""The words that a name may leave in lower case."""
_CLAUSE_WORDS = words(
    """is are was were be been am has have had does do did can could would should will may might must cannot isn't
    aren't doesn't don't can't it it's that's they we you he she this these those there because seems appears"""
)
COMMON = (
    PARTICLES
    | _CLAUSE_WORDS
    | words(
        """i me us my our its his her their that which who what where when why how yes no not none nothing unknown
        null true false answer answers question fact facts note so thus hence therefore however but if as then than
        both either neither only also all any some one other probably likely perhaps maybe possibly clearly actually
        based given since while although though here now first finally today currently well sure"""
    )
)
"""Words that prose uses whether or not a node is called so."""
_LONGEST_NAME = 12
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""The scripts that put no space between words, or none before a particle."""

SUGGESTS = re.compile(
    r"\b(?:(?:would|do) you (?:like|want)|you (?:could|might|may) (?:try|ask|check)|follow-up|see also"
    r"|related (?:questions|topics))\b",
    re.IGNORECASE,
)
"""What leads in to further things to ask or to try."""
NUMBER = re.compile(rf"\b(?:\d+(?:[.,]\d+)*|{'|'.join(NUMBER_WORDS)})(?: (?:thousand|[mb]illion))?\b", re.IGNORECASE)

_COURTESY = re.compile(
    r"(?:sure(?: thing)?|certainly|of course|ok(?:ay)?|alright|well|hm+|great(?: question)?|good question|thanks?"
    r"|thank you|hello|hi|(?:i(?: am|'m) )?sorry|unfortunately|but|对不起|很?抱歉"
    r"|wait|(?:i )?hope (?:this|that|it) helps|let me .*|let's .*|feel free .*"
    r"|(?:final )?answers?|explanation|reasoning|solution|conclusion|summary|enough|sufficient|step \d+)\W*"
)
_NO_ANSWER = re.compile(
    r"(?:unknown|none|null|nil|n/a|nothing|unanswerable|undetermined|unclear|unsure|uncertain|unspecified|no idea"
    r"|unavailable|empty response"
    r"|none (?:of (?:these|them|the \w+)|found|given|listed)|no (?:answers?|results?|match)(?: \w+)?"
    r"|not (?:known|applicable|sure|found|in the \w+)|未知|不知道|不明|无|なし)\W*"
)
_TOLD = (
    r"(?:provid|contain|mention|specif|includ|stat(?:e|ing)|sa(?:y|id)|giv|tell|indicat|list|show|answer|determin"
    r"|identif|find|found|know|nam(?:e|ing)|infer|deduc|conclud|confirm|establish|support|offer|reveal|available"
    r"|present|possible|enough|sufficient|sure|certain|clear|able|aware|help|record|appear|see\b"
    r"|have (?:\w+ ){0,3}(?:information|data|access|knowledge|facts|details|answer)"
    r"|in the (?:\w+ )?(?:facts|graph|triples|text|context|evidence|data))"
)
_DECLINING = re.compile(
    rf"(?:\bnot|n't|\bcannot|\bimpossible to|\bno way to|\bfails? to) "
    rf"(?:(?:be|been|to|\w+ly) ){{0,3}}{_TOLD}"
    r"|\b(?:no|insufficient|lacks?|lacking) (?:\w+ ){0,2}"
    r"(?:information|data|evidence|mention|answer|facts?|records?|details|idea|context)\b"
    r"|\b(?:is|are|remains?) (?:unknown|unclear|unanswerable|insufficient|missing|unavailable|unspecified)\b"
    r"|\b(?:none of|nothing in) the\b|\bi(?: am|'m) unsure\b|\bmore (?:\w+ )?(?:is|are) needed\b"
    r"|\b(?:need more|would need|would be needed|unable to)\b"
    r"|无法|没有(?:提供|提到|足够|相关|说|找到|关于)|不知道|缺失|[わ分]かりません"
)
_AUXILIARY = r"(?:is|are|was|were|do|does|did|has|have|had|can|could|will|would|should)\b(?! you\b| ist\b| sind\b)"
_POLAR = re.compile(rf"^\W*{_AUXILIARY}|\byes or no\b|\btrue or false\b|^[^谁哪几多什]*(?:吗|是否)")
_LATE_POLAR = re.compile(rf"[,.:] {_AUXILIARY}")
_OPEN_QUESTION = re.compile(r"\b(?:what|which|who|whom|whose|where|when|why|how)\b")


def is_courtesy(text: str) -> bool:
    """Whether `text` is only a greeting, a filler or a heading."""
    return bool(_COURTESY.fullmatch(fold(text)))


def is_no_answer(text: str) -> bool:
    """Whether `text` is what stands in the place of an answer when there is none, such as N/A."""
    return bool(_NO_ANSWER.fullmatch(fold(text).strip("\"'([* ")))


def declines(text: str) -> bool:
    """Whether `text` says somewhere that the answer is not known or not given."""
    return bool(_DECLINING.search(fold(text)))


def asks_how_many(question: str) -> bool:
    return bool(re.search(r"\bhow many\b|\bthe number of\b", fold(question)))


def speaks_of_knowing(text: str) -> bool:
    """Whether `text` is about the speaker, or about what the speaker was given."""
    given = "facts?|data|graph|triples|context|information|evidence|sources|documents|notes"
    return bool(re.search(rf"\b(?:I|[Ww]e|{given}|says? nothing)\b", text))


def asks_yes_or_no(question: str) -> bool:
    """Whether a yes or a no would answer `question`."""
    text = fold(question)
    return bool(_POLAR.search(text) or (_LATE_POLAR.search(text) and not _OPEN_QUESTION.search(text)))


def goes_on_as_name(text: str) -> bool:
    """Whether `text`, after a comma, begins with the rest of a name: Jr., or Inc."""
    return bool(re.match(r"(?:Jr|Sr|Inc|Ltd|LLC|D\.C)\b", text))


def is_unspaced(text: str) -> bool:
    """Whether `text` has a script in which spaces and capitals do not show where a name ends."""
    return bool(re.search(f"[{UNSPACED}]", text))


def plain_words(text: str) -> list[str]:
    """The words in lower case that a title would have capitalised."""
    bare = (word.strip(".,;:!?\"'()*`").replace("’", "'") for word in text.split())
    return [word for word in bare if word[:1].islower() and word not in PARTICLES]


def is_sentence(text: str) -> bool:
    """Whether `text` says something, rather than names something."""
    plain, length = plain_words(text), len(text.split())
    if _CLAUSE_WORDS.intersection(plain) or re.search(r"[。！？]\s*\S|是|です|である|입니다|->|→", text):
        return True
    if re.match(r"(?:It|That)['’]s ", text) or (
        plain and re.match(r"(?:I|We|It|They|This|These|There|Here|Let|[Tt]he facts)\b", text)
    ):
        return True
    ends_as_one = not text[:1].islower() and text.endswith((".", "!", "?")) and length >= 4
    return length > 3 * _LONGEST_NAME or (bool(plain) and (length > _LONGEST_NAME or ends_as_one))
