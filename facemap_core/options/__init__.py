"""One frozen dataclass per task. Standard library only: command-line flags and Blender properties come from these."""
