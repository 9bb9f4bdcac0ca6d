"""The mesh types and their geometry."""
