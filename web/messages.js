// The editor hides an error's text in a log, and never sees a warning. Show both, under the node's own title.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";

// The newest editors no longer let an extension take a message away, so each also goes by itself.
const WARNING_MILLISECONDS = 30000;
const ERROR_MILLISECONDS = 120000;

app.registerExtension({
  name: "recatvton.messages",
  setup() {
    const toasts = app.extensionManager.toast;
    const shown = new Map();

    function show(severity, nodeId, text, life) {
      const summary = (app.rootGraph ?? app.graph).getNodeById(nodeId)?.title ?? "Re-CatVTON";
      if (shown.has(summary + text)) return;
      const toast = { severity, summary, detail: text.trim(), life };
      shown.set(summary + text, toast);
      toasts.add(toast);
    }

    api.addEventListener("execution_start", () => {
      for (const toast of shown.values()) toasts.remove(toast);
      shown.clear();
    });
    api.addEventListener("recatvton.message", ({ detail }) => {
      show(detail.severity, detail.node, detail.text, WARNING_MILLISECONDS);
    });
    api.addEventListener("execution_error", ({ detail }) => {
      if (!detail.exception_type.includes("recatvton_core.")) return;
      show("error", detail.node_id, detail.exception_message, ERROR_MILLISECONDS);
    });
  },
});
