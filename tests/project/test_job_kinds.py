import pkgutil

import pytest

from voicekiln.jobs.queue import LANES, function_of


@pytest.mark.parametrize("kind", [kind for kinds in LANES.values() for kind in kinds])
def test_every_job_kind_names_a_function(kind):
    assert callable(pkgutil.resolve_name(function_of(kind)))
