import pytest
from PIL import Image
from skimage import data

from recatvton_core import TryOn
from recatvton_core.demo.drawing import example
from recatvton_core.imaging.previews import model_view
from support import pictures
from support.host import HostError, inputs_of, node, shipped
from support.pictures import gap


def lead_template(server, person, garment):
    graph = shipped("tryon")
    inputs_of(graph, title="Person")["image"] = server.put("any-person.png", person)
    inputs_of(graph, title="Garment")["image"] = server.put("any-garment.png", garment)
    inputs_of(graph, "ReCatSampler")["steps"] = 1
    return graph


def preview(server, graph):
    (key,) = (key for key, each in graph.items() if each["class_type"] == "PreviewImage")
    return server.images(server.run(graph)[key])[0]


@pytest.mark.parametrize("with_node", [True, False], ids=["template", "encoder alone"])
def test_the_preview_is_what_python_gives_the_model(server, with_node):
    person, garment = example(1).person, pictures.on_floor(example(1).garment)[0]
    graph = lead_template(server, person, garment)
    if not with_node:
        inputs_of(graph, "GarmentConcatEncode").update(
            garment=inputs_of(graph, "ReCatGarment")["garment"], cut_out=True
        )
        inputs_of(graph, "ReCatMask")["category"] = "upper"
    assert gap(preview(server, graph), model_view(*TryOn("demo").inputs(person, garment))).mean() < 0.2


def test_the_cut_out_can_be_switched_off(server):
    garment = pictures.on_floor(example(1).garment)[0]
    graph = lead_template(server, example(1).person, garment)
    inputs_of(graph, "ReCatGarment")["cut_out"] = False
    assert gap(preview(server, graph).crop((96, 0, 192, 128)), garment.resize((96, 128))).mean() < 2


def test_a_batch_of_garments_stays_a_batch(server):
    floor = pictures.on_floor(example(1).garment)[0]
    graph = lead_template(server, example(1).person, floor)
    graph["other"] = node("LoadImage", image=server.put("other.png", example(2).garment.resize(floor.size)))
    graph["both"] = node("ImageBatch", image1=inputs_of(graph, "ReCatGarment")["garment"], image2=["other", 0])
    inputs_of(graph, "ReCatGarment")["garment"] = ["both", 0]
    assert [len(output["images"]) for output in server.run(graph).values()] == [2, 2]


def test_mistakes_are_named(server):
    person, garment, _ = example(1)
    for pair, message in (
        ((garment, person), "swapped"),
        ((person, Image.fromarray(data.gravel())), "Choose it in 'Try-On Garment'"),
        ((Image.fromarray(data.brick()), garment), "shows no person"),
    ):
        with pytest.raises(HostError, match=message):
            server.run(lead_template(server, *pair))
