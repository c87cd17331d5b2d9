// Load Garments gets a button that uploads many files at once, and lists them.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

async function upload(file) {
  const body = new FormData();
  body.append("image", file);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`${file.name} could not be uploaded (${response.status}).`);
  return (await response.json()).name;
}

app.registerExtension({
  name: "recatvton.garments",
  nodeCreated(node) {
    if (node.comfyClass !== "ReCatLoadGarments") return;
    const names = node.widgets.find((each) => each.name === "names");

    function choose() {
      const chooser = Object.assign(document.createElement("input"), { type: "file", multiple: true, accept: "image/*" });
      chooser.onchange = async () => {
        try {
          const uploaded = [];
          for (const file of chooser.files) uploaded.push(await upload(file));
          names.value = uploaded.join("\n");
        } catch (error) {
          app.extensionManager.toast.add({ severity: "error", summary: node.title, detail: error.message });
        }
      };
      chooser.click();
    }

    node.addWidget("button", "choose garments", null, choose, { serialize: false });
  },
});
