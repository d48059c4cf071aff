from prober.audit.experiments.cells import RewriteCell, Version
from prober.audit.experiments.marks import Runs
from prober.audit.experiments.rewrites import rewrites

DRAFT, MENDED = (Version("text", 10, hits, Runs(1, [])) for hits in ({"dash": 2}, {}))


def arm(name, *, mended=0, unchanged=0, lost=0):
    ends = [([MENDED], "finished")] * mended + [([DRAFT], "finished")] * unchanged + [([], "unavailable")] * lost
    return [RewriteCell(str(n), name, [DRAFT, *versions], status) for n, (versions, status) in enumerate(ends)]


def test_an_arm_that_mends_the_drafts_that_the_other_leaves_is_better():
    (contrast,) = rewrites(arm("remarks", unchanged=8) + arm("report", mended=8), 1).contrasts

    assert (contrast.better, contrast.only_second, contrast.p_value) == ("report", 8, 2 / 2**8)


def test_an_arm_does_not_win_because_the_other_lost_its_cells():
    found = rewrites(arm("remarks", unchanged=2, lost=6) + arm("report", mended=8), 1)

    assert found.contrasts[0].better is None
    assert (found.arms[0].to_zero.total, found.arms[0].unavailable, found.arms[0].hits_by_round) == (8, 6, [16, 16])
