import io

from rich.console import Console

from nmt_cli.cli.views.training import TrainingView
from nmt_cli.reporting import Sample, TrainingRow, ValidationRow


def test_the_live_view_shows_users_text_as_text():
    view, screen = TrainingView(), io.StringIO()
    view.console = Console(file=screen, width=100)
    figures = {"epoch": 1.5, "loss": 3.25, "learning_rate": 1e-3, "tokens_per_second": 4000}
    figures |= {"tokens": 9, "skipped": 0, "progress": 0.5, "seconds_left": 65}
    view.metrics(training := TrainingRow(step=7, seconds=1, **figures))
    scores = {"valid_bleu": 9.0, "valid_loss": 3.0, "valid_pairs": 1, "valid_checksum": 0}
    samples = [Sample("[/red] :fox_face:", "\x1b[2J", "")]
    view.metrics(ValidationRow(step=7, seconds=1, best=True, samples=samples, **scores))
    view.console.print(view._view(training))
    for expected in ("Step 7", "0:01:05 left", "3.250", "4,000", "9.00", "[/red] :fox_face:"):
        assert expected in screen.getvalue()
    assert "\x1b[2J" not in screen.getvalue()
