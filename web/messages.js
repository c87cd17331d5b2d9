// The editor hides an error's text in a log, and never sees a warning. Show both, under the node's own title.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

// The newest editors no longer let an extension take a message away, so each also goes by itself.
const MILLISECONDS = { info: 15000, warn: 30000, error: 120000 };

const shown = new Map();

function show(severity, nodeId, text) {
  const summary = (app.rootGraph ?? app.graph).getNodeById(nodeId)?.title ?? "Re-CatVTON";
  if (shown.has(summary + text)) return;
  const toast = { severity, summary, detail: text.trim(), life: MILLISECONDS[severity] };
  shown.set(summary + text, toast);
  app.extensionManager.toast.add(toast);
}

function clear(severities = Object.keys(MILLISECONDS)) {
  for (const [key, toast] of shown) {
    if (!severities.includes(toast.severity)) continue;
    app.extensionManager.toast.remove(toast);
    shown.delete(key);
  }
}

app.registerExtension({
  name: "recatvton.messages",
  afterConfigureGraph: () => clear(),
  setup() {
    api.addEventListener("execution_start", () => clear());
    api.addEventListener("execution_success", () => clear(["info"])); // those tell of a wait
    api.addEventListener("recatvton.message", ({ detail }) => show(detail.severity, detail.node, detail.text));
    api.addEventListener("execution_error", ({ detail }) => {
      if (detail.exception_type.includes("recatvton_core.")) show("error", detail.node_id, detail.exception_message);
    });
  },
});
