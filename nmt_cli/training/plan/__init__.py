"""What a run will do: presets, schedules and budgets. None of it needs torch."""
