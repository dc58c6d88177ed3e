"""The page's colours and shapes. Text keeps a contrast of 4.5:1 on every background here, in light and in dark."""

import gradio as gr

CLAY = gr.themes.Color(
    "#fdf1ea", "#fbe0d1", "#f8c3a6", "#f5a377", "#e97b45", "#d15a22", "#b0421a", "#923515", "#752b14", "#5a2313",
    "#34140a", name="clay",
)  # fmt: skip
ASH = gr.themes.Color(
    "#faf8f4", "#f3efe8", "#e4ddd2", "#cbc1b4", "#b3a89b", "#857a6e", "#645a50", "#443c35", "#2b2622", "#211d1a",
    "#171412", name="ash",
)  # fmt: skip

# Light, then dark. static/theme.css has the colours for which Gradio's themes have no name.
COLOURS = {
    "body_background_fill": ("*neutral_50", "*neutral_950"),
    "background_fill_primary": ("white", "*neutral_900"),
    "background_fill_secondary": ("*neutral_100", "*neutral_800"),
    "block_background_fill": ("white", "*neutral_900"),
    "body_text_color_subdued": ("*neutral_600", "*neutral_400"),
    "block_title_text_color": ("*neutral_700", "*neutral_200"),
    "block_label_text_color": ("*neutral_700", "*neutral_200"),
    "color_accent_soft": ("*primary_50", "#38241a"),
    "border_color_accent": ("*primary_600", "*primary_300"),
    "input_background_fill": ("white", "*neutral_950"),
    "input_border_color": ("*neutral_300", "*neutral_600"),
    "input_border_color_focus": ("*primary_600", "*primary_300"),
    "input_shadow_focus": ("0 0 0 1px *primary_600", "0 0 0 1px *primary_300"),
    "input_placeholder_color": ("*neutral_600", "*neutral_400"),
    "checkbox_border_color": ("*neutral_500", "*neutral_400"),
    "checkbox_border_color_hover": ("*primary_600", "*primary_300"),
    "checkbox_background_color_selected": ("*primary_600", "*primary_500"),
    "checkbox_label_background_fill": ("white", "*neutral_900"),
    "checkbox_label_background_fill_selected": ("*primary_50", "#38241a"),
    "checkbox_label_border_color_selected": ("*primary_600", "*primary_300"),
    "slider_color": ("*primary_600", "*primary_300"),
    "button_primary_background_fill": ("*primary_600", "*primary_300"),
    "button_primary_background_fill_hover": ("*primary_700", "*primary_200"),
    "button_primary_border_color": ("*primary_600", "*primary_300"),
    "button_primary_border_color_hover": ("*primary_700", "*primary_200"),
    "button_primary_text_color": ("white", "*neutral_950"),
    "button_secondary_background_fill": ("white", "*neutral_800"),
    "button_secondary_background_fill_hover": ("*neutral_100", "*neutral_700"),
    "button_secondary_border_color": ("*neutral_300", "*neutral_600"),
    "button_secondary_border_color_hover": ("*neutral_500", "*neutral_400"),
    "button_secondary_text_color": ("*neutral_800", "*neutral_100"),
    "button_cancel_background_fill": ("white", "*neutral_800"),
    "button_cancel_background_fill_hover": ("var(--vk-error-soft)",) * 2,
    "error_background_fill": ("var(--vk-error-soft)",) * 2,
    **dict.fromkeys(
        ["button_cancel_text_color", "button_cancel_text_color_hover", "button_cancel_border_color",
         "button_cancel_border_color_hover", "error_text_color"],
        ("var(--vk-error)",) * 2,
    ),
    **dict.fromkeys(
        ["link_text_color", "link_text_color_hover", "link_text_color_active", "link_text_color_visited"],
        ("*primary_600", "*primary_300"),
    ),
}  # fmt: skip
SHAPES = {
    "block_radius": "10px",
    "container_radius": "10px",
    "input_radius": "8px",
    "input_padding": "8px 10px",
    "button_large_radius": "8px",
    "button_medium_radius": "8px",
    "button_small_radius": "6px",
    "button_border_width": "1px",
    "button_border_width_dark": "1px",
    "button_large_text_size": "*text_md",
    "button_large_padding": "8px 16px",
    "button_small_padding": "4px 10px",
    "button_transition": "none",
    "block_title_text_weight": "500",
    "section_header_text_weight": "500",
    "layout_gap": "12px",
}


def build_theme() -> gr.themes.Base:
    """With system fonts, since web fonts would be fetched from elsewhere."""
    theme = gr.themes.Default(
        primary_hue=CLAY,
        secondary_hue=CLAY,
        neutral_hue=ASH,
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "Consolas", "monospace"],
    )
    light = {name: colours[0] for name, colours in COLOURS.items()}
    dark = {f"{name}_dark": colours[1] for name, colours in COLOURS.items()}
    return theme.set(color_accent="*primary_600", **light, **dark, **SHAPES)
