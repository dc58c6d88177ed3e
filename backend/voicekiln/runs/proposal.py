from typing import Any

from voicekiln.project.project import Project
from voicekiln.runs.plan import Plan, Request, plan_run


def propose(project: Project, recipe_name: str, values: dict[str, Any]) -> Plan:
    return plan_run(project, Request(recipe_name, values))
