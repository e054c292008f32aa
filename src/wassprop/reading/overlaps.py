"""Files that repeat each other's rows, as overlapping exports do."""

from collections.abc import Sequence

import narwhals as nw

from wassprop.engines.engine import Frame, totals
from wassprop.engines.source import Source
from wassprop.reading.workspace import Workspace


def repeated_files(
    space: Workspace, sources: Sequence[Source], files: Sequence[Frame], columns: Sequence[str]
) -> list[int]:
    """The files whose every row is also in one other file. Smaller overlaps stay, with a note: payments do recur."""
    if len(files) < 2:
        return []
    rows = nw.concat([frame.filter(nw.col("reason").is_null()).select("file", *columns) for frame in files])
    # Comparing a few numbers is cheap, and between most files finds nothing.
    spans = rows.group_by("key_hash", "time", "amount").agg(first=nw.col("file").min(), last=nw.col("file").max())
    if not totals(space.engine, spans, shared=nw.col("first") != nw.col("last"))["shared"]:
        return []
    content = nw.concat_str([nw.col(name).cast(nw.String).fill_null("") for name in columns], separator="\x1f")
    counts = space.engine.cache(rows.select("file", content=content).group_by("file", "content").agg(count=nw.len()))
    pairs = counts.join(counts.rename({"file": "other", "count": "other_count"}), on="content")
    pairs = pairs.with_columns(shared=nw.min_horizontal("count", "other_count"))
    table = space.engine.collect(pairs.group_by("file", "other").agg(nw.col("shared").sum().cast(nw.Int64)))
    shared = {(row["file"], row["other"]): row["shared"] for row in table.to_pylist()}

    repeated: list[int] = []
    for (other, file), count in sorted(shared.items()):
        if file != other and file not in repeated and other not in repeated and count == shared[file, file]:
            repeated.append(file)
            space.notes.append(f"Every row of {sources[file].name} is also in {sources[other].name}, and counts once.")
    for (file, other), count in sorted(shared.items()):
        if file < other and file not in repeated and other not in repeated:
            space.notes.append(
                f"{sources[file].name} and {sources[other].name} have {count:,} rows in common. They count twice: "
                "if the exports overlap, remove them from one."
            )
    return repeated
