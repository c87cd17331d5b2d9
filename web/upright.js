// The MaskEditor ignores EXIF rotation, and takes a cut-out's transparent ground for paint.
// So Load Photo swaps such a photo for a plain copy as soon as it is chosen.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

const MASK_OUTPUT = 1;

function isPaintedOn(node) {
  const links = (node.outputs[MASK_OUTPUT].links ?? []).map((id) => node.graph.links[id]);
  const sockets = links.map((link) => node.graph.getNodeById(link.target_id)?.inputs[link.target_slot]?.name);
  return sockets.some((name) => name === "mask" || name === "rough_mask");
}

// The request blocks on purpose: the MaskEditor could otherwise be opened before the answer came.
function plainName(name, opaque) {
  const request = new XMLHttpRequest();
  request.open("POST", api.apiURL(`/recatvton/upright?${new URLSearchParams({ image: name, opaque })}`), false);
  request.send();
  return request.status === 200 ? JSON.parse(request.responseText).name : name;
}

app.registerExtension({
  name: "recatvton.upright",
  nodeCreated(node) {
    if (node.comfyClass !== "ReCatLoadPhoto") return;
    const widget = node.widgets.find((each) => each.name === "image");
    const show = widget.callback;

    function swap() {
      const chosen = widget.value;
      if (typeof chosen !== "string" || !node.graph) return false;
      widget.value = plainName(chosen, isPaintedOn(node));
      if (widget.value === chosen) return false;
      if (!widget.options.values.includes(widget.value)) widget.options.values.push(widget.value);
      return true;
    }

    widget.callback = function (...details) {
      swap();
      show?.call(this, widget.value, ...details.slice(1));
    };
    // A new or loaded node gets its picture with no callback. Its preview is first drawn a frame later.
    requestAnimationFrame(() => swap() && show?.call(widget, widget.value));
  },
});
