# ruff: noqa: E501 (a case on each line)
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voicekiln.text.espeak import phonemize
from voicekiln.text.normalize import spoken_text
from voicekiln.text.passages import passages
from voicekiln.text.samples import SAMPLE_SENTENCES
from voicekiln.text.sentences import sentences
from voicekiln.text.tables import NAMES, table_for

# Each is one sentence.
READINGS = """
es | Tome 2,5 mg cada 8 h hasta el 03/10/2024. | Tome dos coma cinco miligramos cada ocho horas hasta el tres de octubre de dos mil veinticuatro.
es | 1 botella, 200 pastillas, 21 días, 1 problema y 200.000 personas | Una botella, doscientas pastillas, veintiún días, un problema y doscientas mil personas
es | La página 1 pide 1 o 2 gotas, de 1 a 3 días. | La página uno pide una o dos gotas, de uno a tres días.
es | Felipe VI, Isabel II, el siglo XXI y la II Guerra Mundial | Felipe sexto, Isabel segunda, el siglo veintiuno y la segunda Guerra Mundial
es | El Sr. García y la Dra. López viven en la Avda. Sol, n.º 5, 2.ª planta. | El señor García y la doctora López viven en la avenida Sol, número cinco, segunda planta.
es | Vive en EE. UU. desde ayer, en el 1.º piso, a 30º. | Vive en Estados Unidos desde ayer, en el primer piso, a treinta grados.
es | Había 10 000 personas por $1,500 al mes. | Había diez mil personas por mil quinientos dólares al mes.
es | Cuesta 12,50 €, 0,99 €, 3 M€, 2.000.000 € o 5 €/kg. | Cuesta doce euros con cincuenta céntimos, noventa y nueve céntimos, tres millones de euros, dos millones de euros o cinco euros por kilogramo.
es | A la 1:05 había -5 °C y ganó 3-1. | A la una y cinco había menos cinco grados Celsius y ganó tres a uno.
es | Llame al 612 345 678. | Llame al seis uno dos, tres cuatro cinco, seis siete ocho.
es | Ponga 1/2 taza, 1 1/2 tazas o 3/4 kg. | Ponga media taza, una taza y media o tres cuartos de kilogramo.
es | El 5 ha ganado 5 ha de tierra. | El cinco ha ganado cinco hectáreas de tierra.
es | Es 10⁻³ de 5 m². | Es diez elevado a menos tres de cinco metros cuadrados.
es | En 2021 muchos leían, y el día 21 tenemos 1 gran casa. | En dos mil veintiuno muchos leían, y el día veintiuno tenemos una gran casa.
es | TOME 500 MG YA | Tome quinientos miligramos ya
es | Son 1,500 kg o 1.500 kg. | Son uno coma quinientos kilogramos o mil quinientos kilogramos.
es_MX | Son 1,500 kg o 1.500 kg. | Son mil quinientos kilogramos o uno punto quinientos kilogramos.
es_MX | Son $1,250.50 el 1 de mayo. | Son mil doscientos cincuenta pesos con cincuenta centavos el primero de mayo.
es_AR | Son $ 15.000 o U$S 100 a las 18.30 hs. del 5 oct. 2024. | Son quince mil pesos o cien dólares a las dieciocho y treinta del cinco de octubre de dos mil veinticuatro.
fr | Le 75e coureur part à 14h30. | Le soixante-quinzième coureur part à quatorze heures trente.
fr | Au XIXe siècle, Louis XIV et François Ier | Au dix-neuvième siècle, Louis quatorze et François premier
fr | M. Dupont, MM. Roy et Li, et J. M. Coetzee | Monsieur Dupont, messieurs Roy et Li, et J M Coetzee
fr | 21 pages, 1 livre, 12,50 €, 1,5 Md€ et 3 000 000 habitants | Vingt et une pages, un livre, douze euros cinquante, un virgule cinq milliard d'euros et trois millions d'habitants
fr | Le 01/05/2024, appelez le 06 12 34 56 78. | Le premier mai deux mille vingt-quatre, appelez le zéro six, douze, trente-quatre, cinquante-six, soixante-dix-huit.
fr | M. et Mme Roy ont 1,5 l d'eau 24h/24 pour 1,72 €/mois. | Monsieur et madame Roy ont un virgule cinq litre d'eau vingt-quatre heures sur vingt-quatre pour un euro soixante-douze par mois.
fr | En 2025-2026, la 2de classe de 6H mérite 4/5. | En deux mille vingt-cinq deux mille vingt-six, la seconde classe de six heures mérite quatre sur cinq.
fr_BE | 75 € pour 91 pages | Septante-cinq euros pour nonante et une pages
it | È il 1° maggio e il dott. Rossi è qui. | È il primo maggio e il dottor Rossi è qui.
it | 1 ora, 1 studente, 1 gatto e 1 o 2 compresse | Un'ora, uno studente, un gatto e una o due compresse
it | L'8 marzo, alle 8,30, costa € 10/ora. | L'otto marzo, alle otto e trenta, costa dieci euro all'ora.
it | Nel XX secolo, Giovanni Paolo II ebbe 2 mln €. | Nel ventesimo secolo, Giovanni Paolo secondo ebbe due milioni di euro.
pt | O Sr. Silva e a Dra. Costa pagam R$ 5,00 às 14h30. | O senhor Silva e a doutora Costa pagam cinco reais às catorze horas e trinta.
pt | 2 pessoas, 2 dias, 200 g, 2 mil casas e R$ 2,5 mi | Duas pessoas, dois dias, duzentos gramas, duas mil casas e dois vírgula cinco milhões de reais
pt | D. Pedro II, no séc. XIX, tomava 3x ao dia, de 8/8h. | Dom Pedro segundo, no século dezenove, tomava três vezes ao dia, de oito em oito horas.
pt | Em 2022 muitas das 2000 pessoas ouviram Rod Stewart. | Em dois mil e vinte e dois muitas das duas mil pessoas ouviram Rod Stewart.
pt | A de 120 x 80 cm custa aprox. R$ 15 mil. | A de cento e vinte por oitenta centímetros custa aproximadamente quinze mil reais.
pt | Franklin D. Roosevelt usou a versão 1.3.1. | Franklin D Roosevelt usou a versão um ponto três ponto um.
pt_PT | 16 € ou 1.000.000.000 € em 01/05/2019 | Dezasseis euros ou mil milhões de euros em um de maio de dois mil e dezanove
de | Dr. Weber wohnt in Nr. 5 und zahlt z. B. 5 Mio. Euro. | Doktor Weber wohnt in Nummer fünf und zahlt zum Beispiel fünf Millionen Euro.
de | Am 3. Oktober war der 17. Versuch in der 2. Klasse ihr 1. Sieg. | Am dritten Oktober war der siebzehnte Versuch in der zweiten Klasse ihr erster Sieg.
de | Er kam am 03.10.2021 um 14:30 Uhr. | Er kam am dritten Oktober zwei tausend einundzwanzig um vierzehn Uhr dreißig.
de | Er wurde 1984 geboren und lief 1500 km. | Er wurde neunzehn hundert vierundachtzig geboren und lief ein tausend fünf hundert Kilometer.
de | Friedrich II. war müde von Karl V. | Friedrich der Zweite war müde von Karl dem Fünften.
de | Nimm 3x täglich 1 Tablette mit 1 Glas für 1 €. | Nimm dreimal täglich eine Tablette mit einem Glas für einen Euro.
de | Mo.–Fr. 9–17 Uhr bei Fr. Roth, Hauptstr. 5 | Montag bis Freitag neun bis siebzehn Uhr bei Frau Roth, Hauptstraße fünf
de | Sie kam 1-2 Mal zum 40-jährigen Fest der 1990er. | Sie kam ein bis zweimal zum vierzigjährigen Fest der neunzehn hundert neunziger.
de | Jeder 4. Erwachsene hat 1 neue Couch. | Jeder vierte Erwachsene hat eine neue Couch.
de | Er las Ciceros (106-43 v. Chr.) Briefe. | Er las Ciceros (ein hundert sechs bis drei und vierzig vor Christus) Briefe.
de_CH | Fr. 20.– oder CHF 1'250.50 für 2.5 kg | Zwanzig Franken oder ein tausend zwei hundert fünfzig Franken fünfzig für zwei Komma fünf Kilogramm
hi | डॉ. शर्मा ने ₹500 और ₹1,25,000 दिए। | डॉक्टर शर्मा ने पाँच सौ रुपये और एक लाख पच्चीस हज़ार रुपये दिए।
hi | २६ जनवरी १९५० को 10:30 बजे 5वीं कक्षा | छब्बीस जनवरी उन्नीस सौ पचास को साढ़े दस बजे पाँचवीं कक्षा
hi | ए.पी.जे. अब्दुल 2.5 कि.मी. चले। | ए पी जे अब्दुल दो दशमलव पाँच किलोमीटर चले।
"""
SENTENCES = """
fr | « Tu viens ? » demanda-t-il. | « Oui. » | Elle sortit.
fr | Il mesure 5 mm. | Ensuite vint Charles X. | Paris dormait.
de | „Komm her.“ | Dann ging sie. | »Nein!« | Er blieb.
de | Sie ist 17. | Peter kam am 3. | Dann kaufte er Brot usw. | Das war der 2. Tag.
es | Vamos al mar. | Tengo 12. | 5 son de EE. UU. | Tome vitamina D. | Llame a J. R. Pérez.
hi | वह घर गया। | फिर सो गया।
"""
ESPEAK_NAMES = {"pt": "pt-br", "pt_PT": "pt"}


def cases(text):
    return [line.split(" | ") for line in text.strip().splitlines()]


def heard_sentences(spoken, language):
    return len(phonemize(ESPEAK_NAMES.get(language, language[:2]), spoken))


@pytest.mark.parametrize(("language", "written", "spoken"), cases(READINGS))
def test_shorthand_is_written_out_once_and_stays_one_sentence(language, written, spoken):
    assert spoken_text(written, language) == spoken
    assert [spoken_text(passage.spoken, language) for passage in passages(written, language)] == [spoken]
    assert heard_sentences(spoken, language) == 1


@pytest.mark.parametrize("case", cases(SENTENCES))
def test_sentences_end_where_the_language_ends_them(case):
    language, *expected = case
    assert [passage.written for passage in passages(" ".join(expected), language)] == expected


def test_a_transcript_keeps_its_sentences_for_espeak():
    assert heard_sentences(spoken_text("Vive en EE. UU. Tengo 12. 5 son del Sr. Gil.", "es"), "es") == 3
    assert sentences("वह घर गया | फिर सो गया |", "hi") == ["वह घर गया |", "फिर सो गया |"]
    assert heard_sentences(spoken_text("वह घर गया | फिर सो गया |", "hi"), "hi") == 2


@pytest.mark.parametrize(("language", "number", "sound"), [("de", 2044, "v"), ("it", 37, "z")])
def test_long_numbers_are_divided_where_espeak_would_misread_them(language, number, sound):
    said = "".join(phonemize(language, spoken_text(str(number), language))[0])
    assert sound not in said.replace("tsv", "")


@pytest.mark.parametrize("language", [*NAMES, "es_MX", "es_XX", "pt_PT", "fr_CA"])
def test_every_unit_and_currency_has_a_name(language):
    table = table_for(language)
    names = [table.unit(unit, many) for unit in table.unit_names for many in (False, True)]
    assert all(name and not re.search(r"[\d°%{]", name) for name in [*names, *table.money_names])


@pytest.mark.parametrize("language", NAMES)
def test_plain_prose_is_left_alone(language):
    for sentence in SAMPLE_SENTENCES[language]:
        assert spoken_text(sentence, language) == sentence.replace(" ?", "?")


PIECES = (
    "0 1 2 5 12 21 30 000 1984 २ . . , : / - – + ( ) $ € ₹ % ° º ª ½ ² h x e er m kg Mio Dr M Fr I V XIV mar » | ' …"
)
MARKERS = ["zorvat", "Quilmo", "ज़ोरवत"]
shorthand = st.lists(st.sampled_from(PIECES.split() + [" "] * 12), max_size=10).map("".join)


@pytest.mark.parametrize("language", NAMES)
@given(st.lists(shorthand, min_size=4, max_size=4))
def test_no_word_is_lost_and_no_digit_is_left(language, between):
    text = " ".join(part for pair in zip(between, [*MARKERS, ""], strict=True) for part in pair)
    spoken = spoken_text(text, language)
    assert re.findall("|".join(MARKERS).lower(), spoken.lower()) == [marker.lower() for marker in MARKERS]
    assert not re.search(r"\d", spoken)
    assert "".join(sentences(" ".join(text.split()), language)).replace(" ", "") == text.replace(" ", "")


@given(st.sampled_from(list(NAMES)), st.text(max_size=30) | st.text("0123456789.,", max_size=60))
def test_any_text_gives_one_tidy_line(language, text):
    spoken = spoken_text(text, language)
    assert spoken == " ".join(spoken.split())
