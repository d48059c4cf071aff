"""The labels given through `prober label`, kept beside the study."""

from prober.store.chosen import write_chosen
from prober.store.folder import RunFolder
from prober.study.study import Study


def copy_to_run(study: Study, folder: RunFolder) -> None:
    """Call it once the folder's samples are stored, since the copy names samples by their rows there."""
    write_chosen(folder, [])
