"""The built-in renderer: it casts one ray a column and fills the spans between what the ray meets."""
