"""ReCatPickBest."""

from comfy_api.latest import io
from torch import Tensor

from ...recatvton_core.doubts import doubt
from ..host import folders
from ..host.checking import verdicts_on
from ..host.tensors import image_rows
from .common import MENU


class ReCatPickBest(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatPickBest",
            display_name="Pick Best Take",
            category=MENU,
            description="Of several takes, picks the one most like the garment. It finds gross failures, not beauty.",
            is_input_list=True,
            inputs=[
                io.Image.Input("takes", tooltip="A batch or a list of try-ons of one garment."),
                io.Image.Input("garment", tooltip="The one that they should show."),
                io.Mask.Input("mask", optional=True, tooltip="Their mask. It says which piece to look at."),
                io.Image.Input("person", optional=True, tooltip="The photo before, to tell if nothing has changed."),
            ],
            outputs=[
                io.Image.Output("best", display_name="best", tooltip="The take with the least mismatch."),
                io.String.Output("report", display_name="report", tooltip="Each take's mismatch and flags."),
            ],
        )

    @classmethod
    def execute(
        cls,
        takes: list[Tensor],
        garment: list[Tensor],
        mask: list[Tensor] | None = None,
        person: list[Tensor] | None = None,
    ) -> io.NodeOutput:
        rows = [row[None] for batch in takes for row in image_rows(batch, "takes")]
        sources = mask[0] if mask else None, person[0] if person else None
        with folders.naming_all_missing():
            verdicts = [verdicts_on(row, garment[0], [None], *sources)[0] for row in rows]
        best = min(range(len(rows)), key=lambda row: verdicts[row].mismatch)
        if verdicts[best].flags:
            doubt(f"Even the best take is flagged. {' '.join(verdicts[best].flags)}")
        lines = (f"Take {row + 1}: {each.mismatch:.2f} {' '.join(each.flags)}" for row, each in enumerate(verdicts))
        return io.NodeOutput(rows[best], "\n".join(line.rstrip() for line in lines))
