"""The recipe and settings that the user is working towards. The project keeps them, for Tokenize and Train alike."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from voicekiln.contract.registry import all_recipes, get_recipe
from voicekiln.contract.settings import BUDGET_UNITS, DEFAULT_MINUTES
from voicekiln.errors import InputError
from voicekiln.project.project import Project
from voicekiln_ui import markup
from voicekiln_ui.context import QUIETLY, PageContext, explained, hidden_text
from voicekiln_ui.forms import Field, Form, fields_of


def chosen_recipe(project: Project) -> str:
    name = project.get_value("draft:recipe")
    return name if name in all_recipes() else next(iter(all_recipes()))


def draft(project: Project, recipe_name: str) -> dict[str, Any]:
    """Unchecked, as typed."""
    return project.get_value(f"draft:{recipe_name}:settings", {})


class Budget:
    """An amount and its unit, with the interface of a `Form`."""

    names = list(BUDGET_UNITS)

    def __init__(self, label: str, amount: str = f"{DEFAULT_MINUTES:g}") -> None:
        self.inputs: list[Any] = [
            gr.Textbox(amount, label=label, max_lines=1, min_width=110, interactive=True),
            gr.Dropdown(self.names, label="Counted in", filterable=False, min_width=130, interactive=True),
        ]

    def values(self, raw: Sequence[Any]) -> dict[str, Any]:
        return {raw[1]: (raw[0] or "").strip()}

    def shown(self, values: dict[str, Any]) -> list[Any]:
        unit = next((unit for unit in self.names if values.get(unit) is not None), "minutes")
        return [str(values.get(unit, f"{DEFAULT_MINUTES:g}")), unit]


class RecipeChooser:
    """Make it, call the `add_` methods where their parts belong, then `connect`."""

    def __init__(self, app: PageContext) -> None:
        self.app, self.tab = app, app.building
        titles = [(recipe.title, name) for name, recipe in all_recipes().items()]
        self.recipe = gr.Dropdown(titles, label="Recipe", filterable=False, scale=2, interactive=True)
        self._forms: list[tuple[str | None, Form | Budget]] = []  # each with its recipe; None for all of them
        self._panels: list[tuple[str, gr.Column]] = []
        self._presets: list[tuple[gr.Button, str]] = []
        self._reset: gr.Button | None = None

    @property
    def inputs(self) -> list[Any]:
        """What `read` takes."""
        return [self.recipe, *(widget for _, form in self._forms for widget in form.inputs)]

    def panel(self, recipe_name: str) -> gr.Column:
        """A column that is seen only while this recipe is chosen."""
        column = gr.Column(visible=recipe_name == next(iter(all_recipes())))
        self._panels.append((recipe_name, column))
        return column

    def add_budget(self) -> None:
        self._forms.append((None, Budget("Train for")))

    def add_descriptions(self, *, presets: bool = False) -> None:
        for name, recipe in all_recipes().items():
            with self.panel(name):
                gr.HTML(markup.paragraph(f"{recipe.purpose}\nWhat it needs: {recipe.needs}", "quiet"))
                if presets and recipe.presets:
                    with gr.Row():
                        for label in recipe.presets:
                            self._presets.append((gr.Button(f"Preset: {label}", size="sm"), label))

    def add_forms(self, wanted: Callable[[Field], bool], *, folded: bool = False) -> None:
        for name, recipe in all_recipes().items():
            with self.panel(name):
                self._forms.append((name, Form(filter(wanted, fields_of(recipe.settings)), folded=folded)))

    def add_reset(self) -> None:
        self._reset = gr.Button("Put every setting back to its default", size="sm")

    def connect(self) -> None:
        app, outputs = self.app, [*self.inputs, *(column for _, column in self._panels)]

        def when_shown(name: str) -> Any:
            with explained():
                return self._draw(app.library.open(name))

        def switch(project: Project, recipe_name: str) -> Any:
            project.set_value("draft:recipe", recipe_name)
            return self._draw(project)

        def keep(project: Project, *raw: Any) -> None:
            self._save(project, *raw)

        def reset(project: Project) -> Any:
            project.set_value(f"draft:{chosen_recipe(project)}:settings", {})
            return self._draw(project)

        if self._reset:
            app.on(self._reset.click, reset, outputs=outputs)
        shown = hidden_text()  # so that the other tabs cost no request
        script = f"(name, tab) => name && tab === '{self.tab}' ? String(Math.random()) : {{__type__: 'update'}}"
        gr.on(
            [app.current_tab.change, app.project_name.change],
            None,
            [app.project_name, app.current_tab],
            shown,
            js=script,
        )
        shown.change(when_shown, app.project_name, outputs, **QUIETLY)
        app.on(self.recipe.input, switch, [self.recipe], outputs)
        typing = [widget.input for widget in self.inputs[1:]]
        app.on_form(typing, keep, self.inputs)
        for button, label in self._presets:
            app.on(button.click, lambda project, label=label: self._apply(project, label), outputs=outputs)

    def read(self, project: Project, recipe_name: str, *raw: Any) -> dict[str, Any]:
        """The settings to ask for, from the values of `inputs`, with every path among them vetted."""
        values = self._save(project, recipe_name, *raw)
        for field in fields_of(get_recipe(recipe_name).settings):
            if field.extra("path") and (value := values.get(field.name)):
                vet = self.app.access.model
                values[field.name] = [vet(item) for item in value] if isinstance(value, list) else vet(str(value))
        if any(values.get(unit) == "" for unit in BUDGET_UNITS):
            raise InputError('"Train for" in the Train tab is empty. Type a number there, such as 10 minutes.')
        return values

    def _save(self, project: Project, recipe_name: str, *raw: Any) -> dict[str, Any]:
        values, remaining = draft(project, recipe_name), iter(raw)
        for owner, form in self._forms:
            typed = [next(remaining) for _ in form.inputs]
            if owner in (None, recipe_name):
                values = {name: value for name, value in values.items() if name not in form.names} | form.values(typed)
        known = get_recipe(recipe_name).settings.model_fields
        values = {name: value for name, value in values.items() if name in known}
        project.set_value(f"draft:{recipe_name}:settings", values)
        return values

    def _apply(self, project: Project, label: str) -> Any:
        recipe = get_recipe(chosen_recipe(project))
        if (preset := recipe.presets.get(label)) is None:  # the recipe was changed in another window
            return self._draw(project)
        project.set_value(f"draft:{recipe.name}:settings", recipe.with_preset(draft(project, recipe.name), label))
        self.app.tell("Set " + ", ".join(f"{key} to {value}" for key, value in preset.items()) + ".")
        return self._draw(project)

    def _draw(self, project: Project) -> dict[Any, Any]:
        name = chosen_recipe(project)
        updates = {self.recipe: name} | {column: gr.update(visible=owner == name) for owner, column in self._panels}
        for owner, form in self._forms:
            if owner in (None, name):
                updates |= dict(zip(form.inputs, form.shown(draft(project, name)), strict=True))
        return updates
