"""ReCatDemoPictures."""

from comfy_api.latest import io

from ...recatvton_core.demo.drawing import example
from ...recatvton_core.imaging.pixels import to_pixels
from .common import MENU


class ReCatDemoPictures(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="ReCatDemoPictures",
            display_name="Demo Pictures",
            category=MENU,
            description="Draws a figure, its mask and a top for the demo model, which knows only such drawings.",
            inputs=[io.Int.Input("number", default=0, min=0, max=10**9, tooltip="Each number is another drawing.")],
            outputs=[
                io.Image.Output("person", display_name="person", tooltip="A figure, 96x128."),
                io.Mask.Output("mask", display_name="mask", tooltip="Its top and arms."),
                io.Image.Output("garment", display_name="garment", tooltip="Another top, laid flat."),
            ],
        )

    @classmethod
    def execute(cls, number: int) -> io.NodeOutput:
        person, garment, mask = (to_pixels([picture]) for picture in example(number))
        return io.NodeOutput(person, mask, garment)
