"""The names by which settings, scores and exports refer to a run's weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckpointRef:
    """`run-001`, a checkpoint such as `run-001/main/step-200`, or the run's `/base`, `/last` or `/export`."""

    run_id: str
    part: str = ""  # empty for the run as a whole

    @classmethod
    def parse(cls, name: str) -> "CheckpointRef":
        run_id, _, part = name.partition("/")
        return cls(run_id, part)

    def __str__(self) -> str:
        return f"{self.run_id}/{self.part}" if self.part else self.run_id

    @property
    def label(self) -> str:
        """For people, without the run: "step 200"."""
        stage, _, step = self.part.rpartition("/")
        if not stage:
            return {"base": "base", "last": "end of training", "export": "exported voice"}[step]
        return ("" if stage == "main" else f"{stage} ") + step.replace("-", " ")
