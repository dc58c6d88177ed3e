"""Italian."""

import regex

from voicekiln.text.rules import Match, Rule, rule
from voicekiln.text.tables.table import Table


class Italian(Table):
    leading = """
        sig.=signor, sig.ra=signora, sig.na=signorina, sigg.=signori, dott.=dottor, dr.=dottor, dott.ssa=dottoressa,
        dr.ssa=dottoressa, prof.=professor, prof.ssa=professoressa, ing.=ingegner, avv.=avvocato, arch.=architetto,
        geom.=geometra, rag.=ragionier, on.=onorevole, sen.=senatore, mons.=monsignor, egr.=egregio, gent.=gentile,
        gent.mo=gentilissimo, gent.ma=gentilissima, spett.=spettabile, spett.le=spettabile, S.=San|Santa, p.za=piazza,
        p.zza=piazza, p.le=piazzale, v.le=viale, c.so=corso, loc.=località, f.lli=fratelli, ad es.=ad esempio,
        p. es.=per esempio, es.=esempio, cfr.=confronta, vs.=contro, c/o=presso, P. S.=post scriptum
    """
    before_numbers = """
        p.=pagina, pp.=pagine, cap.=capitolo, art.=articolo, artt.=articoli, vol.=volume, fig.=figura, tab.=tabella,
        n.=numero, nr.=numero, num.=numero, #=numero, int.=interno, ~=circa, h=ore, h.=ore, km=chilometro,
        D. Lgs.=decreto legislativo
    """
    abbreviations = """
        ecc.=eccetera, etc.=eccetera, a. C.=avanti Cristo, d. C.=dopo Cristo, ca.=circa, tel.=telefono, cell.=cellulare,
        pag.=pagina, pagg.=pagine, n°=numero, nº=numero, S. p. A.=esse pi a, S. r. l.=esse erre elle,
        q. b.=quanto basta, ed.=edizione, prov.=provincia, e/o=e o, P. IVA=partita IVA
    """
    units = """
        %=per cento|per cento, t=tonnellata|tonnellate, sec=second, gr=gram, lt=liter, mt=meter, mq=square-meter,
        kmq=square-kilometer, mc=cubic-meter, gg=day, UI=unità internazionale|unità internazionali, dB=decibel|decibel,
        cp=compressa|compresse, cpr=compressa|compresse, gtt=goccia|gocce, pz=pezzo|pezzi, ab.=abitante|abitanti
    """
    scales = "M=milione|milioni, mln=milione|milioni, mld=miliardo|miliardi, k=mila|mila, K=mila|mila"
    cents = "*=centesimo|centesimi"
    ordinal_suffixes = "º=masculine, °=masculine, o=masculine, ª=feminine, a=feminine, esimo=masculine, esima=feminine"
    parts = "3=terzo|terzi, 4=quarto|quarti, 5=quinto|quinti, 6=sesto|sesti, 8=ottavo|ottavi"
    elisions = "una=un', al=all'"

    function_words = """
        a ad agli ai al all[aeo]? allora anche aveva c che chi ci come con contro cosa così da dai dal dall[aeo]? degli
        dei del dell[aeo]? di dopo dove durante e è ed era fra fu già gli ha hanno ho i ieri il in infine invece io l la
        le lei lo loro lui ma mai meno mentre mi mia mio ne nei nel nell[aeo]? noi non o oggi ogni per perché però più
        poi quando quell[aeio]? quest[aeio]? qui sarà se sempre senza si sì sono su sua sul sull[ao]? suo ti tra tu
        tutt[aeio] un una uno voi
    """
    articles = "il lo la l (?:de|a|da|ne|su)(?:l|ll[ao]?) su[ao] mi[ao] nostr[ao] un una quest[ao]"
    feminine = r"""
        \w+a \w+[zsg]ione \w+tà \w+trice \w+udine \w+[cr]ie arte auto base carne chiave classe dose estate fase fine
        foto frase legge luce madre mano moglie moto nave noce notte parte rete riunione torre voce canzone lezione
    """
    masculine = r"""
        \w+gramma (?:probl|t|sist|po|sch|cin|teor)ema clima diploma pianeta poeta papa pigiama giga mega
        (?!rivista|intervista)\w{3,}ista
    """
    adjectives = "grande"
    labels = """
        numer[oi] pagin[ae] articol[oi] camera stanza sala aula linea piano porta binario livello fase tipo gruppo
        opzione canale allegato tabella figura giorno settimana versione lezione zona formula stagione episodio comma
        parte scena classe capitol[oi] volume rai terminal
    """
    ranks = "secol[oi] capitol[oi] canto atto libro titolo volume tomo"
    letter_labels = "vitamina piano tipo gruppo lettera taglia epatite opzione classe serie raggi scala"
    kings = """
        Alessandro Benedetto Bonifacio Carlo Clemente Cosimo Edoardo Emanuele Enrico Federico Ferdinando Filippo
        Francesco Giorgio Giovanni Giulio Gregorio Guglielmo Innocenzo Leone Luigi Napoleone Nicola Paolo Pietro Pio
        Ramses Riccardo Ruggero Sisto Umberto Urbano
    """
    queens = "Anna Caterina Cleopatra Elisabetta Giovanna Isabella Margherita Maria Vittoria"
    crowns = "re papa imperatore zar sultano faraone principe"
    large = "milion[ei] miliard[oi]"
    codes = r"telefono cellulare fax whatsapp chiam\w+ pin codice cap"
    heat = "temperatur[ae] massim[ae] minim[ae] freddo caldo febbre forno angolo ruota(?:re)? centigradi termometro"
    date_leads = "il l dal dall al all del dell giorno"
    time_leads = "alle dalle le ore all dall"
    clock_words = "h"

    and_, or_, to, between, of, per, over, times, versus = "e", "o", "a", "tra fra", "di", "al", "su", "per", "a"
    minus, comma, point, thousand, power = "meno", "virgola", "punto", "mila", "elevato a"
    halves = ("mezzo", "mezza", "un mezzo")
    clock = ("{hour}", "{hour}", "{hour} e {minute}")
    ordinals_up_to = 100
    time_marks = ".,"
    breaks = r"(?<=mila|mille|cento)\xad|\xad(?=mila|cento|sette)"

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self.point = self.comma if self.decimal == "." else self.point

    def first_rules(self) -> list[Rule]:
        return [
            rule(r"(?<=\b\w*[Ll]a )([Pp]rof|[Dd]ott)\.(?= )", r"\1.ssa"),
            rule(r"\b[Ss]ec\.(?= [IVX]+\b)|(?<=\b[IVX]+ )sec\b\.?", "secolo"),
            rule(r"(?<=\b(?:ann[io]|nel|del|dal|al|il) )['’](?=\d\d\b)", ""),
            rule(r"(?<=\b\w*l )['’]([2-9]00)\b", r"\1"),
        ]

    def spell(self, number: int, form: str = "numbering") -> str:
        return regex.sub(r"\Btre(?= mila)", "tré", super().spell(number, form))

    def counted(self, number: int, match: Match) -> str:
        """Only 1 agrees. A feminine plural ends in -e, and "uno" stays whole before some consonants."""
        if number != 1:
            return self.spell(number)
        if shared := self.shared_noun(match):
            return "una" if shared.endswith(("e", "zioni")) else "uno"
        words = super().counted(1, match)
        return "uno" if words == "un" and regex.match("s[^aeiou]|[zxy]|gn|ps", self.noun_after(match)) else words

    def time(self, hour: int, minute: int, has_word: bool, match: Match) -> str:
        return super().time(hour, minute, has_word, match).replace("ventuna", "ventuno")
