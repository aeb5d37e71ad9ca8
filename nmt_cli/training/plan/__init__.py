"""What a run will do: presets, schedules and budgets. Free of torch."""
