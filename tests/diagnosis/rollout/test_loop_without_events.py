from cnpg_unstick.model.snapshot import Subject
from tests.cases import recorded


def test_without_the_events_a_loop_over_a_rewritten_image_does_not_pass_for_progress():
    case = recorded("rollout-loop")
    case.forbid(Subject.EVENTS)
    verdict = case.verdict()
    assert (verdict.state, "other images" in verdict.message) == ("Unknown", True)
