// Load Garments gets a button that uploads many files at once, and adds them to its list.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

async function upload(file) {
  const body = new FormData();
  body.append("image", file);
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!response.ok) throw new Error(`${file.name} could not be uploaded (${response.status}).`);
  return (await response.json()).name;
}

// A template lists pictures that no one has uploaded. A folder's name is left to the node to check.
async function isUploaded(line) {
  if (!/\.\w+$/.test(line)) return true;
  const slash = line.lastIndexOf("/");
  const query = new URLSearchParams({ type: "input", subfolder: line.slice(0, Math.max(slash, 0)), filename: line.slice(slash + 1) });
  return (await api.fetchApi(`/view?${query}`, { method: "HEAD" })).ok;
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
          const listed = new Set();
          for (const line of names.value.split("\n").map((each) => each.trim())) {
            if (line && (await isUploaded(line))) listed.add(line);
          }
          for (const file of chooser.files) listed.add(await upload(file));
          names.value = [...listed].join("\n");
        } catch (error) {
          app.extensionManager.toast.add({ severity: "error", summary: node.title, detail: error.message });
        }
      };
      chooser.click();
    }

    node.addWidget("button", "add garments", null, choose, { serialize: false });
  },
});
