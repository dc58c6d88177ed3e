# ruff: noqa: E501 (a case on each line)
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voicekiln.text.normalize import spoken_text

ENGLISH = """
Dr. Smith met Mrs. Lee and Prof Ng. | Doctor Smith met Missus Lee and Professor Ng.
Ask Dr. Lee to fly to St. Louis. | Ask Doctor Lee to fly to Saint Louis.
She lives at 42 Baker St. Then she moved. | She lives at 42 Baker Street. Then she moved.
Take Baker St. It is near. | Take Baker Street. It is near.
On Baker St. at noon | On Baker Street at noon
Visit St. Paul's with Mr. and Mrs. Day. | Visit Saint Paul's with Mister and Missus Day.
In 1984 Dr. Lee left. | In nineteen eighty-four Doctor Lee left.
Gen Z never met Gen. Patton. | Gen Z never met General Patton.
I met J. R. Smith and J.R.R. Tolkien. | I met J R Smith and J R R Tolkien.
John A. Lee chose plan B. It failed. | John A-Lee chose plan B. It failed.
The U.S. Army left the U.S. It came back. | The U S Army left the U.S. It came back.
$5.50, $1, £0.01 or €1,200.00 | 5 dollars and 50 cents, 1 dollar, 1 penny or 1,200 euros
The ticket was $12.50 at 7:00. | The ticket was 12 dollars and 50 cents at 7 o’clock.
It cost $3.5 million, not $20k or $5 Million. | It cost 3.5 million dollars, not 20 thousand dollars or 5 million dollars.
a $5 bill, a $2 million deal, the $5 she owed | a 5 dollar bill, a 2 million dollar deal, the 5 dollars she owed
From $400 to $500 million | From 400 to 500 million dollars
Rooms are $5-10 each, or $20–$30. | Rooms are 5 to 10 dollars each, or 20 to 30 dollars.
a 5 km run of 5 km, 18 ft or 1 ft | a 5 kilometer run of 5 kilometers, 18 feet or 1 foot
1 km at 70 mph in -20°C | 1 kilometer at 70 miles per hour in minus 20 degrees Celsius
Add 1/2 cup, 2 3/4 lb and 1½ more. | Add one half cup, 2 and three quarters pounds and 1 and a half more.
Read 5-10 pages, between 2-3 a day. | Read 5 to 10 pages, between 2 and 3 a day.
At 3:05, 12:00, 7:00 pm and 18:30 | At 3 oh 5, 12 o’clock, 7 pm and 18 30
On 2024-03-21 or Jan. 5 | On March 21st, twenty twenty-four or January 5th
On 14 February, and in March 5 people left. | On the 14th of February, and in March 5 people left.
We won 3-2 on 16 mm film, 2 mm wide. | We won 3 2 on 16 millimeter film, 2 millimeters wide.
From 1914-1918, 1939–45 and 1905. | From nineteen fourteen to nineteen eighteen, nineteen thirty-nine to forty-five and nineteen oh-five.
No. 5, e.g. the 1990s and the '80s | number 5, for example the nineteen nineties and the eighties
Symphony No. 9 in room no. 4 | Symphony number 9 in room number 4
Henry VIII, Elizabeth I and World War II | Henry the Eighth, Elizabeth the First and World War two
Chapter IV | Chapter four
From 10⁻³ to 2¹⁰ | From 10 to the power of minus 3 to 2 to the power of 10
Parts II and IV | Parts two and four
BRING IT TO US WHEN IT IS DRY | Bring it to us when it is dry
MR. LEE, I SAW THE BBC. | Mister lee, I saw the BBC.
He said GIVE IT TO US now. | He said give it to us now.
Well... perhaps not… I will ask. | Well. Perhaps not. I will ask.
…and so . . . "no" | And so. "No"
That went well, [laughs] I think. <sigh> | That went well, I think.
[EN]The gate is shut.[EN] | The gate is shut.
Yes (laughs), [clears throat] <b>now</b> [1]. | Yes, now.
𝐇𝐞𝐥𝐥𝐨 ｔｈｅｒｅ 😀👍🏽 🇬🇧 👩‍👩‍👧! | Hello there!
See https://www.example.com/a?b=1, **now**. | See example.com, now.
"""
LEFT_ALONE = """
No. I said 3.14 and 1:23:45.
I said no. 5 people left.
No. 5 people is too many.
The US and the FBI use IT.
NASA JPL ESA were there.
Call 555-1234 on 1/2 or on 3/4/2025.
We won with 1984 points in room 2015.
The part I like is an IV drip for Malcolm X.
So am I. Tom has plan B. Ann has none.
I told Mary I would wait 30s.
[The mayor] agreed (at last).
Say [[həlˈoʊ]] to x² < 5.
"""


@pytest.mark.parametrize("case", ENGLISH.strip().splitlines() + LEFT_ALONE.strip().splitlines())
def test_english_is_written_out_once(case):
    written, _, spoken = case.partition(" | ")
    assert spoken_text(written, "en_US") == (spoken or written)
    assert spoken_text(spoken or written, "en_US") == (spoken or written)


def test_other_languages_get_only_the_rules_for_every_language():
    assert spoken_text("Dr. Visser [lacht] betaalt $5 … 1984", "nl") == "Dr. Visser betaalt $5. 1984"
    assert spoken_text("ДАЙ ЕГО НАМ", "ru") == "Дай его нам"
    assert spoken_text("KAPI İÇİN", "tr") == "Kapı için"
    assert spoken_text("می‌خواهم क्‍ष", "fa") == "می‌خواهم क्‍ष"


@pytest.mark.parametrize("text", ["", "...", "[music]", "👍", "<sigh> !"])
def test_nothing_to_say_is_empty(text):
    assert spoken_text(text, "en") == ""


PIECES = "$ £ 0 1 5 1984 . , : - / ½ St Dr No I V km m a the [ ] … ' s İ ſ ٣ <".split() + [" "] * 8  # noqa: SIM905


@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_one_tidy_line(text):
    spoken = spoken_text(text, "en")
    assert spoken == " ".join(spoken.split())
