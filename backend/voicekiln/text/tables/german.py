"""German, whose ordinals and whose 1 take the ending of their case."""

import regex

from voicekiln.text.rules import ROMAN, Match, Rule, after, before, rule
from voicekiln.text.tables.table import Table, any_word

_DATIVE = any_word("ab an auf aus außer bei hinter in mit nach neben seit unter von vor zu zwischen")
_ACCUSATIVE = any_word("bis durch für gegen ohne um")
_EIN = "(?:[dkms]?ein|ihr|unser|euer|eur)"
_NEUTER = any_word(r"""
    \w*(?:chen(?<!kuchen)|lein|ment|[iet]um|jahr|kind|mal|stück|glas|kilo|gramm|prozent|haus|zimmer|buch|spiel|paket)
    \w*(?:auto|bett|bier|brot|blatt|pfund|ticket|watt|volt|byte|quartal|semester|jahrhundert|geschoss|bund|paar|dutzend)
    \w*(?:tel(?<!mantel|titel|beutel)|foto|bild|land|wort|rennen|treffen|ende|auge|gebäude|grad|gleis|reich|fest|ziel)
    \w*(?:konzert|training|finale) ei tor
""")
_RANKED = any_word(r"""
    \w*(?:advent|auflage|etage|geburtstag|geschoss|halbzeit|hilfe|jahr|jahrhundert|jahrestag|kapitel|klasse|liga|minute)
    \w*(?:platz|preis|quartal|runde|semester|spieltag|stock|weltkrieg|woche) akt fc mal rang tag teil
""")
_EARLIER = r"(?:\d+\.(?:,| bis| und| oder) )*"  # "am 3. und 4. Mai"


class German(Table):
    leading = """
        Dr.=Doktor, Dr. med.=Doktor med, Prof.=Professor, Hr.=Herr, Hrn.=Herrn, Frl.=Fräulein, St.=Sankt,
        Dipl.-Ing.=Diplomingenieur, Fa.=Firma, Fam.=Familie, z. B.=zum Beispiel, d. h.=das heißt, bzw.=beziehungsweise,
        ca.=zirka, ggf.=gegebenenfalls, evtl.=eventuell, vgl.=vergleiche, bspw.=beispielsweise, bzgl.=bezüglich,
        inkl.=inklusive, exkl.=exklusive, zzgl.=zuzüglich, u. a.=unter anderem, v. a.=vor allem, z. T.=zum Teil,
        i. d. R.=in der Regel, u. U.=unter Umständen, z. Zt.=zurzeit, z. Hd.=zu Händen, mind.=mindestens, lt.=laut,
        gem.=gemäß, geb.=geboren, gest.=gestorben, sog.=sogenannte, ehem.=ehemalige, insb.=insbesondere, vs.=versus,
        tägl.=täglich, tgl.=täglich, mtl.=monatlich, insg.=insgesamt, allg.=allgemein, Abt.=Abteilung
    """
    before_numbers = """
        S.=Seite, Kap.=Kapitel, Art.=Artikel, Abs.=Absatz, Bd.=Band, Abb.=Abbildung, Tab.=Tabelle, Zi.=Zimmer,
        §=Paragraf, §§=Paragrafen, #=Nummer, max.=maximal, min.=mindestens, rd.=rund, ~=zirka, Gr.=Größe
    """
    abbreviations = """
        usw.=und so weiter, etc.=et cetera, u. v. m.=und vieles mehr, o. Ä.=oder Ähnliches, u. Ä.=und Ähnliches,
        v. Chr.=vor Christus, n. Chr.=nach Christus, Nr.=Nummer, Tel.=Telefon, Str.=Straße, Pl.=Platz, Jh.=Jahrhundert,
        Jhd.=Jahrhundert, MwSt.=Mehrwertsteuer, MwSt=Mehrwertsteuer, Hbf.=Hauptbahnhof, Hbf=Hauptbahnhof, e. V.=e Vau,
        Co.=Co, s. o.=siehe oben, s. u.=siehe unten, Aufl.=Auflage, OG=Obergeschoss, und/oder=und oder, a. M.=am Main
    """
    word_endings = "str.=straße"
    units = """
        Std.=hour, Min.=minute, Sek.=second, qm=square-meter, Stk.=Stück|Stück, St.=Stück|Stück, EL=Esslöffel|Esslöffel,
        TL=Teelöffel|Teelöffel, Pck.=Päckchen|Päckchen, Msp.=Messerspitze|Messerspitzen, Tbl.=Tablette|Tabletten,
        IE=Internationale Einheit|Internationale Einheiten, dB=Dezibel|Dezibel, ct=Cent|Cent, Pers.=Person|Personen
    """
    scales = "Mio.=Million|Millionen, Mill.=Million|Millionen, Mrd.=Milliarde|Milliarden, Tsd.=tausend|tausend"
    cents = "*=Cent|Cent, CHF=Rappen|Rappen, GBP=Penny|Pence"
    parts = "3=Drittel|Drittel, 4=Viertel|Viertel, 5=Fünftel|Fünftel, 6=Sechstel|Sechstel, 8=Achtel|Achtel"

    function_words = rf"""
        ab aber alle[ms]? als also am an auch auf aus außerdem bei beim bis bitte da dabei dafür daher damals damit
        danach dann darum das dass davon dazu dem den denn der des deshalb die dies(?:e[mnrs]?)? doch dort du durch er
        erst es für gegen gestern hat heute hier ich im in innen ins ist ja jede[mnrs]? jetzt kann leider man mit nach
        nein nicht noch nun nur ob oder ohne schon seit sie sind so später trotzdem über um und unter viele vom von vor
        wann war warum was weil wenn wer wie wir wird wo zu zuerst zum zur {_EIN}(?:e[mnrs]?)?
    """
    articles = f"de[mnrs] die das am im vom zu[mr] beim ins ans aufs jede[mnrs]? diese[mnrs]? {_EIN}(?:e[mnrs]?)?"
    feminine = r"""
        \w+(?:e|ung|heit|keit|schaft|ion|tät|ik|ur|erei|erin|enz|anz) \w*(?:person|zahl|nacht|stadt|zeit|welt|hand|uhr)
        \w*(?:tür|frau|mutter|tochter|schwester|zwiebel|kartoffel|kapsel|tafel|gabel|schachtel|nummer|antwort|fahrt)
        \w*(?:arbeit|wahl|form|liga|staffel|kugel|bank|saison|dosis|pizza|insel|regel|schicht|partei|kraft|wurst|nuss)
        \w*(?:nachricht|pflicht|schrift|haft|kunft|mail|kamera|firma|villa|party|feier|mauer|steuer|flucht|gefahr)
    """
    masculine = r"\w*(?:name|käse|auge|ende|gebäude|junge|kunde|kollege|byte|kaffee|tee|see|finale|buchstabe|stadion)"
    labels = """
        nummer seiten? kapitel artikel absatz paragraf zimmer raum saal linie gleis steig stufe schritt phase typ gruppe
        option kanal band teil akt anlage tabelle abbildung tag woche version lektion zone formel staffel folge terminal
        platz halle ebene klasse größe
    """
    letter_labels = "vitamin plan typ gruppe buchstabe größe hepatitis option klasse serie block"
    kings = """
        (?:Albrecht|Alexander|Benedikt|Charles|Ferdinand|Franz|Friedrich|Georg|Gregor|Heinrich|Johannes|Joseph|Karl)s?
        (?:Konrad|Leo|Leopold|Ludwig|Maximilian|Napoleon|Nikolaus|Otto|Paul|Peter|Philipp|Pius|Ramses|Richard|Wilhelm)s?
    """
    queens = "(?:Anna|Eli[sz]abeth|Isabella|Katharina|Kleopatra|Margrethe|Maria|Vi[ck]toria)s?"
    crowns = "könig kaiser papst zar sultan pharao herzog fürst"
    large = "million(?:en)? milliarden? billion(?:en)?"
    codes = r"\w*telefon\w* \w+nummer handy fax pin code plz postleitzahl lautet"
    date_leads = "am vom zum bis ab seit de[mnr]"
    time_leads = "um gegen ab"
    year_leads = "jahre?s? anno seit sommer winter frühjahr frühling herbst anfang mitte ende"
    clock_words = "uhr h"

    and_, or_, to, between, per, over, times, versus = "und", "oder", "bis", "zwischen", "pro", "zu", "mal", "zu"
    minus, comma, point, thousand, power = "minus", "Komma", "Punkt", "tausend", "hoch"
    price = "{major} {bare}"
    first_day_is_ordinal = False  # its full stop makes it one
    says_decimals_singly = capitalizes_nouns = True
    currency_word = 1
    breaks = r"(?<=hundert|tausend)\xad(?!ste$)|\xad(?=hundert|tausend|(?:und\xad)?vierzig)"

    def __init__(self, language: str) -> None:
        super().__init__(language)
        if self.region in ("CH", "LI"):
            self.point, self.signs["Fr."] = self.comma, "CHF"

    def first_rules(self) -> list[Rule]:
        return [
            rule(r"(?<![-–]|bis |\d |\w)Fr\.(?= ?[\d'’]+\.(?:[-–]|\d\d(?!\.\d)))", "CHF"),
            rule(r"(?<![-–]|bis |\d |\w)Fr\.(?= \p{Lu})", "Frau"),
            rule(r"(?<=\d)[.,][-–]{1,2}(?=$|[ .,;!?€](?!\d))", ""),  # 20,– €
            rule(r"(?<=\d) ?%-?(?=ig)", "prozent"),
            rule(r"(?<=\d\.) ?[-–] ?(?=\d\d?\.)", " bis "),
            rule(r"(?<=\b(?:um|gegen|ab|bis) \d\d?) ?h\b", " Uhr"),
            rule(
                r"(?<![\w.,])(?:(\d\d?)(?:[-–]| bis ))?(\d{1,4})(?: ?[x×](?! ?\d)|-?mal| [Mm]al(?! \d))(?!\w)",
                self._times,
            ),
            rule(r"(?<![\w.,])(\d{1,4})-?(?=er(?:n|-\w+)?\b|fach|\p{Ll}+ig(?:e[mnrs]?)?\b)", self._compound),
            rule(r"(?<![\w.,:-])(\d{1,4})(?=-\p{Lu}\p{Ll}|-k?m-)", lambda m: self._stem(m[1])),
        ]

    def ordinal_rules(self) -> list[Rule]:
        return [rule(r"(?<![\w.,:])(\d{1,4})\.(?![\d.])", self._dotted)]

    def goes_on(self, head: str, rest: str) -> bool:
        if not regex.search(rf"(?<![\w:,])(?:\d{{1,4}}|{ROMAN})$", head):
            return super().goes_on(head, rest)
        is_led = regex.search(rf"{any_word(self.articles)} {_EARLIER}(?:\d+\.)?\w+$", head)
        is_year = regex.search(r"(?:1\d|20)\d\d$", head)
        is_ranked = regex.match(f"{self.month}|{_RANKED}|(?i:{'|'.join(self.short_months)})\\b|OG\\b|Jh", rest)
        return bool((is_led and rest[:1].isalpha()) or (is_ranked and not is_year)) or super().goes_on(head, rest)

    def noun_after(self, match: Match, skipped: str = "") -> str:
        noun = super().noun_after(match, rf"{skipped}(?: (?!{self.function_word})\p{{Ll}}+e[mnrs]?(?= \p{{Lu}}))?+")
        return noun if noun[:1].isupper() else ""

    def counted(self, number: int, match: Match) -> str:
        if self.is_year(number, match):
            return self.spell(number, "numbering-year")
        if number != 1 or before(match, f"{any_word(self.labels)} "):
            return self.spell(number)
        noun = self.noun_after(match)
        if noun == "Uhr" or self.shared_noun(match):
            return "ein"
        return f"ein{self._article_ending(match, noun)}" if noun else "eins"

    def ordinal(self, number: int, match: Match, form: str = "") -> str:
        noun = self.noun_after(match, r"(?:(?:,| bis| und| oder) \d+\.)*")
        gender, weekday = self._gender(noun), f"(?:{any_word(' '.join(self.days.values()))},? )?"
        lead = before(match, rf"(\w+ )?({any_word(self.articles)}|{_DATIVE}|{_ACCUSATIVE}) {weekday}{_EARLIER}")
        previous, word = (lead[1] or "", lead[2].lower()) if lead else ("", "")
        if word in ("der", "dieser", "jeder"):
            ending = "n" if (gender == "f" and word != "jeder") or regex.match(_DATIVE, previous) else ""
        elif regex.fullmatch(f"die|das|ins|ans|aufs|jedes?|dieses?|{_EIN}e", word):
            ending = ""
        elif regex.fullmatch(_DATIVE, word):
            ending = "r" if gender == "f" else "m"
        elif not word or regex.fullmatch(_EIN, word) or (regex.fullmatch(_ACCUSATIVE, word) and gender != "m"):
            ending = {"m": "r", "f": "", "n": "s"}[gender]
        else:
            ending = "n"
        return self.spell(number, "ordinal") + ending

    def regnal(self, number: int, match: Match, is_queen: bool) -> str:
        names = r"(?:\p{Lu}\w+ ){1,3}"
        if before(match, r"(?<![uea])s "):
            article = "der" if is_queen else "des"
        elif before(match, f"{_DATIVE} {names}"):
            article = "der" if is_queen else "dem"
        elif not is_queen and before(match, f"{_ACCUSATIVE} {names}"):
            article = "den"
        else:
            return f"{'die' if is_queen else 'der'} {self.spell(number, 'ordinal').capitalize()}"
        return f"{article} {self.spell(number, 'ordinal').capitalize()}n"

    def half(self, whole: int, match: Match) -> str:
        if whole or not (noun := self.noun_after(match)):
            return f"{self._stem(str(whole)) if whole else ''}einhalb"
        ending = self._article_ending(match, noun)
        strong = "es" if self._gender(noun) == "n" else "er"
        return f"ein{ending} halb" + {"": strong, "e": "e"}.get(ending, "en")

    def time(self, hour: int, minute: int, has_word: bool, match: Match) -> str:
        return f"{self._stem(str(hour))} Uhr{f' {self.spell(minute)}' if minute else ''}"

    def _stem(self, digits: str) -> str:
        return self.spell(int(digits), "cardinal-masculine")

    def _times(self, match: Match) -> str:
        return " bis ".join(self._stem(digits) for digits in match.groups() if digits) + "mal"

    def _compound(self, match: Match) -> str:
        return self.spell(int(match[1]), "numbering-year") if after(match, "er") else self._stem(match[1])

    def _gender(self, noun: str) -> str:
        return "f" if self.is_feminine(noun) else "n" if regex.fullmatch(_NEUTER, noun) else "m"

    def _article_ending(self, match: Match, noun: str) -> str:
        """Without a preposition, an amount is taken for the object unless it comes first or with "sein"."""
        gender = "f" if after(match, r" \p{Ll}+e \p{Lu}") else self._gender(noun)  # "1 neue Nachricht"
        if before(match, f"{_DATIVE} "):
            return "er" if gender == "f" else "em"
        is_subject = before(match, r"^\W*|[,:] ") or before(match, rf"{any_word('ist sind war waren')} (?:\w+ ){{0,2}}")
        return "e" if gender == "f" else "en" if gender == "m" and not is_subject else ""

    def _dotted(self, match: Match) -> str:
        """The text is one sentence, so a full stop within it marks an ordinal."""
        number = int(match[1])
        if not after(match, r" ?[\w,/]") and not before(match, rf"{any_word('am vom zum de[mn]')} {_EARLIER}"):
            return match[0]
        if not match.start() and not after(match, rf"(?: bis \d+\.)? ?(?:{self.month}|{_RANKED})"):
            return f"{self.spell(number, 'ordinal')}ns,"  # an item's number
        return self.ordinal(number, match) + " " * bool(after(match, r"\w"))
