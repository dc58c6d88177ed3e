"""What the tests read from a project's database. After a migration, adapt these so that they give the same rows."""

CLIPS = "SELECT name, text, text_by, state, reason, audio, seconds FROM current_clips ORDER BY position"
VOTES = (
    "SELECT one, other, question, number, text, swapped, vote FROM blind_tests JOIN blind_rounds ON test = id "
    "ORDER BY test, number"
)
CURVES = "SELECT run, stage, name, step, value FROM metrics WHERE name NOT LIKE 'system/%' ORDER BY 1, 2, 3, 4"
