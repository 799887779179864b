import json
from pathlib import Path

from cnpg_unstick.sources.record import NOTE, as_lease, read_record
from tests.cases import Case

# As bec4393 wrote it, with every field set.
RELEASED = json.loads((Path(__file__).parents[1] / "data" / "record-v1.json").read_text())


def note_of(lease):
    return json.loads(lease["metadata"]["annotations"][NOTE])


def test_a_record_that_the_first_release_wrote_opens_whole():
    rewritten = as_lease(read_record(RELEASED), Case("split-1-stalled").bundle().cluster)
    assert note_of(rewritten) == note_of(RELEASED)
    assert rewritten["spec"] == RELEASED["spec"]
    assert rewritten["metadata"] | {"annotations": None} == RELEASED["metadata"] | {"annotations": None}
