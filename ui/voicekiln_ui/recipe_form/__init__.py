"""The recipe and settings that the user is working towards: the draft, and the controls that edit it.

The project keeps the draft, for every tab alike. Each edit is saved on its own, and a button reads the saved draft,
so a control that has not been redrawn yet can never put an old value back.
"""
