"""`metaradar recognize`: from monopulse scenes to a table and a picture of their subtargets."""

from collections import Counter
from pathlib import Path

import pandas as pd
from omegaconf import DictConfig

from metaradar.cli.commands.outputs import new_files
from metaradar.errors import InputError
from metaradar.evaluation.groups.scene_plots import subtarget_figure
from metaradar.evaluation.report.results import as_text
from metaradar.groups.channels import Channels
from metaradar.groups.loading import load_recognizer
from metaradar.readers.scenes import OPTIONAL, read_scenes

COLUMNS = ["scene", "label", "range_m", "cross_range_m", "score"]


def run(config: DictConfig) -> None:
    recognizer = load_recognizer(str(config.model_dir), config.method, config.trust_code).to(config.device)
    arrays = read_scenes(str(config.input))
    for name in OPTIONAL:
        if config[name] is not None:
            arrays[name] = config[name]
        elif name not in arrays:
            arrays[name] = None
            print(f"{config.input} has no {name}: using {getattr(recognizer.radar, name):g}, as in training")
    channels = Channels.checked(**arrays, trained=recognizer.radar)
    if not len(channels.sum):
        raise InputError(f"{config.input} holds no scenes")
    scenes = recognizer.recognize(**arrays)

    rows = [
        (index, as_text(each.label), round(each.range_m, 3), round(each.cross_range_m, 3), each.score)
        for index, scene in enumerate(scenes)
        for each in scene
    ]
    paths = [Path(str(config.output)) / f"subtargets.{suffix}" for suffix in ("csv", "png")]
    with new_files(*paths) as (table_path, picture_path):
        pd.DataFrame(rows, columns=COLUMNS).to_csv(table_path, index=False, float_format="%.9g")
        subtarget_figure(channels, scenes).savefig(picture_path, dpi=110)
    counts = Counter(each.label for scene in scenes for each in scene)
    found = ", ".join(f"{count} {label}" for label, count in counts.most_common()) or "nothing"
    print(f"{len(scenes)} scene{'' if len(scenes) == 1 else 's'}: {found}\nTable: {paths[0]}\nPicture: {paths[1]}")
