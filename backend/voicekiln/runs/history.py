"""What a run leaves for the page to show (curves and samples), and what the page asks of it in return."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

from voicekiln.errors import InputError
from voicekiln.runs.records import Run, encoded_columns

RequestKind = Literal["save", "sample", "evaluate", "learning_rate"]

MOST_POINTS = 600
AVERAGED_POINTS = 16
OVERFITTING_RISE = 0.02


@dataclass(frozen=True)
class Sample:
    stage: str
    step: int
    label: str
    audio: str  # a path within the project


def metric_names(run: Run, stage: str) -> list[str]:
    """`train/X`, `validation/X` and `subset/X` for each metric X of the recipe, and the loop's own under `system/`."""
    # Hopping from name to name along the key, where DISTINCT would read every row.
    sql = """
        WITH RECURSIVE names (name) AS (
            SELECT '' UNION ALL
            SELECT (SELECT min(name) FROM metrics WHERE run = :run AND stage = :stage AND name > names.name)
            FROM names WHERE name IS NOT NULL)
        SELECT name FROM names WHERE name > ''"""
    with run.project.connect() as db:
        return [row["name"] for row in db.query(sql, {"run": run.id, "stage": stage})]


def curve(run: Run, stage: str, name: str) -> tuple[list[int], list[float]]:
    """Steps and values. A long curve is thinned to local means, at a cost that does not grow with its length."""
    series = "FROM metrics WHERE run = :run AND stage = :stage AND name = :name"
    key = {"run": run.id, "stage": stage, "name": name}
    with run.project.connect() as db:
        points = db.execute(f"SELECT step, value {series} ORDER BY step LIMIT {MOST_POINTS + 1}", key).fetchall()
        if len(points) > MOST_POINTS:
            last = db.execute(f"SELECT max(step) {series}", key).fetchone()[0]
            sql = f"""
                WITH RECURSIVE grid (edge) AS (SELECT :last UNION ALL SELECT edge - :gap FROM grid WHERE edge >= :gap)
                SELECT (SELECT max(step) {series} AND step <= edge),
                       (SELECT avg(value) FROM (SELECT value {series} AND step <= edge AND step > edge - :gap
                                                ORDER BY step DESC LIMIT {AVERAGED_POINTS}))
                FROM grid ORDER BY edge"""
            thinned = db.execute(sql, key | {"last": last, "gap": math.ceil(last / MOST_POINTS)})
            points = [point for point in thinned if point[1] is not None]
    return [step for step, _ in points], [value for _, value in points]


def add_metrics(run: Run, rows: Iterable[tuple[str, str, int, float]], **run_columns: Any) -> None:
    """Rows of stage, name, step and value. The run's own columns change with them, at the cost of one commit."""
    with run.project.transaction() as db:
        if run_columns:
            db.table("runs").update(run.id, encoded_columns(run_columns))
        finite = [(run.id, *row) for row in rows if math.isfinite(row[3])]
        db.conn.executemany("INSERT OR REPLACE INTO metrics VALUES (?, ?, ?, ?, ?)", finite)


def samples(run: Run) -> list[Sample]:
    """Oldest first."""
    sql = "SELECT stage, step, label, audio FROM samples WHERE run = ? ORDER BY rowid"
    return [Sample(**row) for row in run.project.query(sql, run.id)]


def samples_revision(run: Run) -> tuple[int, ...]:
    """Their number first. It changes whenever the samples do, and is cheap to poll."""
    return tuple(run.project.query("SELECT count(*), max(rowid) FROM samples WHERE run = ?", run.id)[0].values())


def add_sample(run: Run, sample: Sample) -> None:
    with run.project.connect() as db:
        row = [run.id, sample.stage, sample.step, sample.label, sample.audio]
        db.execute("INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?)", row)


def forget_after(run: Run, stage: str, step: int) -> None:
    """Drop the record of steps that were lost with an interruption and will be taken again."""
    with run.project.transaction() as db:
        for table in ("metrics", "samples"):
            db.execute(f"DELETE FROM {table} WHERE run = ? AND stage = ? AND step > ?", [run.id, stage, step])


def ask(run: Run, kind: RequestKind, value: float | None = None) -> None:
    """Have a running run save, sample, evaluate or take a new peak learning rate, after its current step."""
    job = run.job()
    if run.trained or not (job and job.active):
        raise InputError(f"{run.id} is not training just now. Start or resume it first.")
    if kind == "learning_rate" and (value is None or not 0 <= value < 1):
        raise InputError("A learning rate is a number from 0 to below 1, such as 0.0001.")
    with run.project.connect() as db:
        db.execute("INSERT INTO requests (run, kind, value) VALUES (?, ?, ?)", [run.id, kind, value])


def take_requests(run: Run) -> dict[str, float | None]:
    rows = run.project.query("SELECT * FROM requests WHERE run = ? ORDER BY id", run.id)
    if rows:
        with run.project.connect() as db:
            db.execute("DELETE FROM requests WHERE run = ? AND id <= ?", [run.id, rows[-1]["id"]])
    return {row["kind"]: row["value"] for row in rows}


def overfitting_since(run: Run, stage: str) -> int | None:
    """`turning_step` of the curves as they stand."""
    held_out, trained_on = (
        dict(zip(*curve(run, stage, f"{part}/loss"), strict=True)) for part in ("validation", "subset")
    )
    return turning_step(held_out, trained_on)


def turning_step(held_out: Mapping[int, float], trained_on: Mapping[int, float]) -> int | None:
    """The step of the lowest held-out loss, if the last two are clearly above it. Both losses are by step.

    A rise that the training clips share is only the weights' jitter, unless it undoes all that was gained.
    So is one no larger than an earlier rise from which the loss came back.
    """
    steps = list(held_out)
    if len(steps) < 3:
        return None
    best = min(steps, key=held_out.__getitem__)

    def rise(step: int) -> float:
        shared = trained_on.get(step, 0) - trained_on.get(best, 0) if held_out[step] < held_out[steps[0]] else 0
        return held_out[step] - held_out[best] - max(0, shared)

    earlier = [held_out[step] for step in steps[: steps.index(best) + 1] if held_out[step] <= held_out[steps[0]]]
    jitter = max((loss - lowest for loss, lowest in zip(earlier, accumulate(earlier, min), strict=True)), default=0)
    return best if min(map(rise, steps[-2:])) > max(jitter, abs(held_out[best]) * OVERFITTING_RISE) else None
