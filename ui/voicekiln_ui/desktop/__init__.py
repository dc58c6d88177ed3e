"""What makes the page a desktop app: a window, a shortcut, and one server for a folder of projects."""
