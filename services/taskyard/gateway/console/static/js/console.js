// Every page but the sign-in loads this. Each module attaches itself.
import "./actions.js";
import "./attachment-box.js";
import "./copy.js";
import "./diff-view.js";
import "./drafts.js";
import "./editor.js";
import "./filters.js";
import "./keys.js";
import "./live.js";
import "./local-time.js";
import "./mention-box.js";
import "./record-form.js";
import "./step-graph.js";
import "./theme.js";
import "./transcript.js";

document.documentElement.dataset.ready = "";
