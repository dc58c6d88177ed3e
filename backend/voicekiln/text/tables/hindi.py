"""Hindi, whose numbers do not agree, and which has words of its own for halves and quarters."""

import regex

from voicekiln.text.rules import Match, Rule, after, rule
from voicekiln.text.tables.table import Table, any_word

_LETTERS = any_word("ए बी सी डी ई एफ एफ़ जी एच आई जे के एल एम एन ओ पी क्यू आर एस टी यू वी डब्ल्यू एक्स वाई ज़ेड")


class Hindi(Table):
    leading = """
        डॉ.=डॉक्टर, डा.=डॉक्टर, प्रो.=प्रोफ़ेसर, पं.=पंडित, स्व.=स्वर्गीय, कु.=कुमारी, मो.=मोहम्मद, श्री.=श्री,
        उदा.=उदाहरण, Dr.=डॉक्टर, Mr.=मिस्टर, Mrs.=मिसेज़, Prof.=प्रोफ़ेसर
    """
    before_numbers = "पृ.=पृष्ठ, सं.=संख्या, क्र.=क्रमांक, No.=नंबर, #=नंबर, मो.=मोबाइल, दि.=दिनांक, ~=लगभग"
    abbreviations = """
        नं.=नंबर, ई. पू.=ईसा पूर्व, उ. प्र.=उत्तर प्रदेश, म. प्र.=मध्य प्रदेश, प्रा. लि.=प्राइवेट लिमिटेड, लि.=लिमिटेड,
        AM=ए एम, PM=पी एम, am=ए एम, pm=पी एम, a. m.=ए एम, p. m.=पी एम
    """
    units = """
        किमी.=kilometer, कि.मी.=kilometer, मी.=meter, सेमी.=centimeter, से.मी.=centimeter, मिमी.=millimeter,
        मि.मी.=millimeter, किग्रा.=kilogram, कि.ग्रा.=kilogram, ग्रा.=gram, मिग्रा.=milligram, मि.ग्रा.=milligram,
        ली.=liter, मि.ली.=milliliter, मिली.=milliliter, gm=gram, °=डिग्री|डिग्री, t=टन|टन, ई.=ईस्वी|ईस्वी
    """
    scales = "k=हज़ार|हज़ार, K=हज़ार|हज़ार, Cr=करोड़|करोड़"
    currency_signs = "रु.=INR, रू.=INR, Rs.=INR, ₨=INR"
    currency_names = "INR=रुपया|रुपये"
    cents = "*=सेंट|सेंट, INR=पैसा|पैसे"
    parts = "3=तिहाई|तिहाई, 4=चौथाई|चौथाई"

    function_words = "का की के को से में पर तक ने और या है हैं था थी थे हुआ हुई ही भी तो वाला वाली वाले ईस्वी ईसा नंबर"
    labels = "नंबर संख्या कमरा पृष्ठ अध्याय कक्षा भाग धारा अनुच्छेद खंड चरण"
    large = "हजार लाख करोड़ अरब खरब मिलियन बिलियन"
    codes = "फ़ोन फोन मोबाइल पिन कोड पिनकोड ओटीपी OTP PIN हेल्पलाइन खाता आधार"
    date_leads = "दिनांक तारीख"
    year_leads = "सन सन् वर्ष साल"
    clock_words = "बजे"

    and_, or_, to, per, over, times = "और", "या", "से", "प्रति", "बटा", "गुणा"
    minus, comma, point, thousand, power = "माइनस", ",", "दशमलव", "हज़ार", "की घात"
    price = "{major} {cents} {minor}"
    first_day_is_ordinal = False
    says_decimals_singly = True
    currency_word = 1

    def first_rules(self) -> list[Rule]:
        return [
            rule(r"(?<=\d)/-", ""),  # ₹500/-
            rule(rf"(?<={_LETTERS})\.(?=\p{{Devanagari}})(?!पू)", ". "),
            rule(r"(?<![\d.,])(\d{1,4})[ -]?(वाँ|वां|वीं|वें|वी|वे)(?!\w)", lambda m: self.spell(int(m[1])) + m[2]),
            rule(r"(?<![\d.,])([1-46])[लरसथठ]([ाीे])(?!\w)", self._early_ordinal),
        ]

    def with_own_stops(self, text: str) -> str:
        return text.replace("|", "।").replace("॰", ".")

    def goes_on(self, head: str, rest: str) -> bool:
        return bool(regex.search(f"{_LETTERS}$", head)) or super().goes_on(head, rest)

    def counted(self, number: int, match: Match) -> str:
        if not (number < 2000 and self.is_year(number, match)):
            return "सौ" if number == 100 else self.spell(number)
        return f"{self.spell(number // 100)} सौ{f' {self.spell(number % 100)}' if number % 100 else ''}"

    def ordinal(self, number: int, match: Match, form: str = "") -> str:
        return self.spell(number)

    def half(self, whole: int, match: Match) -> str:
        return {0: "आधा", 1: "डेढ़", 2: "ढाई"}.get(whole) or f"साढ़े {self.spell(whole)}"

    def time(self, hour: int, minute: int, has_word: bool, match: Match) -> str:
        if 0 < hour <= 12 and minute in (15, 30, 45):
            following = "एक" if hour == 12 else self.spell(hour + 1)
            words = {15: f"सवा {self.spell(hour)}", 30: self.half(hour, match), 45: f"पौने {following}"}[minute]
            return f"{words}{' बजे' * has_word}"
        if not minute:
            return f"{self.spell(hour)} बजे"
        at = " पर" if has_word and not after(match, f" {self.function_word}") else ""
        return f"{self.spell(hour)} बजकर {self.spell(minute)} मिनट{at}"

    def _early_ordinal(self, match: Match) -> str:
        """Such as 2री, whose vowel shows its gender and case."""
        return self.spell(int(match[1]), "ordinal-masculine")[:-1] + match[2]
