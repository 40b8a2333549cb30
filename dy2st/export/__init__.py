"""Exporters. Each imports its library only when it is called."""
