// The MaskEditor ignores EXIF rotation, and would save a phone's portrait photo lying on its side.
// So Load Photo swaps such a photo for an upright copy as soon as it is chosen.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

app.registerExtension({
  name: "recatvton.upright",
  nodeCreated(node) {
    if (node.comfyClass !== "ReCatLoadPhoto") return;
    const widget = node.widgets.find((each) => each.name === "image");
    const show = widget.callback;
    widget.callback = async function (...details) {
      show?.apply(this, details);
      const chosen = widget.value;
      const reply = await api.fetchApi(`/recatvton/upright?${new URLSearchParams({ image: chosen })}`, { method: "POST" });
      const { name } = await reply.json();
      if (name === chosen || widget.value !== chosen) return;
      if (!widget.options.values.includes(name)) widget.options.values.push(name);
      widget.value = name;
      show?.call(this, name);
    };
  },
});
