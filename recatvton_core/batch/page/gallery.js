// Users' text reaches the page only through textContent.
const AT_A_TIME = 48;
const POLL_MILLISECONDS = 4000;
const ANY_FLAG = "*";
const STATUS_WORDS = { pending: "Not made yet", failed: "Failed" };

const $ = (selector) => document.querySelector(selector);
let rows = [], rowsOfFile = new Map(), matching = [], cards = new Map();
let storeKey = null, rejected = new Set(), opened = null;

// gallery-rows.js calls these.
const gallery = {
  begin(folder, given) {
    rows = given;
    rowsOfFile = new Map();
    rows.forEach((row, place) => {
      row.place = place;
      if (!rowsOfFile.has(row.file)) rowsOfFile.set(row.file, []);
      rowsOfFile.get(row.file).push(row);
    });
    storeKey = `recatvton rejects ${folder}`;
    try {
      rejected = new Set(JSON.parse(localStorage.getItem(storeKey)) ?? rejected);
    } catch {} // a browser may allow files no storage. The marks then last until the page is closed
  },
  update(state) {
    for (const row of rowsOfFile.get(state.file) ?? []) Object.assign(row, state);
  },
};

const mark = (row) => `${row.file},${row.token}`;
const isRejected = (row) => Boolean(row.token) && rejected.has(mark(row));
const flagsOf = (row) => row.flags ?? [];
const titleOf = (row) => row.name ?? row.file ?? "";
const kindOfFlag = (flag) => flag.replace(/ \S*[/\\]\S*/g, "");
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function picture(source, alt, absent = alt) {
  const placeholder = element("div", { className: "absent", textContent: absent });
  if (!source) return placeholder;
  const image = element("img", { src: source, alt, loading: "lazy" });
  image.onerror = () => image.replaceWith(placeholder);
  return image;
}

function inputPictures(row, ending) {
  return (row.inputs ?? [null, null]).map((key, index) =>
    picture(key && `thumbnails/${key}${ending}.jpg`, ["person", "garment", "bottom"][index]));
}

function notes(row) {
  const flags = flagsOf(row).map((flag) => element("p", { className: "flag", textContent: flag }));
  if (row.error) flags.unshift(element("p", { className: "error", textContent: row.error }));
  if (row.remade) flags.unshift(element("p", { className: "remade", textContent: "Remade after a reject" }));
  return flags;
}

function card(row) {
  const source = row.token && (row.thumbnail ? `thumbnails/${row.thumbnail}.jpg` : encodeURIComponent(row.file));
  const result = picture(source, "result", STATUS_WORDS[row.status] ?? "Moved or deleted");
  const pictures = element("div", { className: "pictures", tabIndex: 0 }, ...inputPictures(row, ""), result);
  pictures.onclick = () => lookAt(rows[row.place]);
  pictures.onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), pictures.click());
  const caption = element("figcaption", {}, (row.line ? `line ${row.line}: ` : "") + titleOf(row), ...notes(row));
  if (row.token) {
    caption.prepend(element("button", { textContent: isRejected(row) ? "Keep" : "Reject", onclick: () => toggle(row) }));
  }
  const kinds = [row.status, flagsOf(row).length ? "flagged" : "", isRejected(row) ? "rejected" : ""];
  return element("figure", { className: kinds.join(" ") }, pictures, caption);
}

function withRole(view, place) {
  const role = ["Before", "After", "Garment", "Bottom"][place];
  return element("div", {}, element("div", { className: "role", textContent: role }), view);
}

function lookAt(row) {
  opened = row;
  const address = row.token && `${encodeURIComponent(row.file)}?${row.thumbnail}`;
  const result = picture(address, "result", STATUS_WORDS[row.status] ?? "Moved or deleted");
  const [person, ...garments] = inputPictures(row, "-close");
  const after = address ? element("a", { href: address, target: "_blank", title: "Open at full size" }, result) : result;
  const facts = [["file", row.file], ["line", row.line], ["category", row.category], ["seed", row.seed], ...(row.cells ?? [])];
  const list = facts.filter(([, value]) => value).flatMap(([title, value]) =>
    [element("dt", { textContent: title }), element("dd", { textContent: value })]);
  $("article").replaceChildren(
    element("div", { className: "pictures" }, ...[person, after, ...garments].map(withRole)),
    element("h2", { textContent: titleOf(row) }), ...notes(row), element("dl", {}, ...list));
  Object.assign($("#reject"), { textContent: isRejected(row) ? "Keep" : "Reject", disabled: !row.token });
  if (!$("dialog").open) $("dialog").showModal();
}

function step(by) {
  const next = matching[matching.findIndex((row) => row.place === opened.place) + by];
  if (next) lookAt(next);
}

function toggle(row) {
  if (!row.token) return;
  if (!rejected.delete(mark(row))) rejected.add(mark(row));
  try {
    localStorage.setItem(storeKey, JSON.stringify([...rejected]));
  } catch {}
  if ($("dialog").open) lookAt(row);
  summarise();
  draw(cards.size);
}

function saveRejects() {
  const lines = ["file,take", ...new Set(rows.filter(isRejected).map(mark))];
  const file = new Blob(["\ufeff" + lines.join("\r\n") + "\r\n"], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "rejects.csv" }).click();
  $("#how").hidden = false;
}

function summarise() {
  const count = (test) => rows.filter(test).length;
  const [done, failed, waiting] = ["done", "failed", "pending"].map((status) => count((row) => row.status === status));
  const heading = `${done} of ${rows.length} done, ${count((row) => flagsOf(row).length)} flagged, ${failed} failed`;
  $("h1").textContent = heading + (waiting ? `, ${waiting} not made yet` : "");
  document.title = `Try-on: ${heading}`;
  const marked = count(isRejected);
  Object.assign($("#save"), { textContent: `Save rejects (${marked})`, disabled: !marked });

  const kinds = [...new Set([...new Set(rows.flatMap(flagsOf))].map(kindOfFlag))].slice(0, 40);
  const menu = $("#flag"), listed = new Set([...menu.options].map((option) => option.value));
  for (const [value, text] of [["", "Flagged or not"], [ANY_FLAG, "Any flag"], ...kinds.map((kind) => [kind, kind])]) {
    if (!listed.has(value)) menu.append(new Option(text, value));
  }
}

function searchable(row) {
  const cells = (row.cells ?? []).map(([, value]) => value);
  return (row.text ??= plain([row.name, row.file, row.category, row.error, ...flagsOf(row), ...cells].join("\n")));
}

function hasStatus(row, status) {
  if (status === "rejected") return isRejected(row);
  return status === "remade" ? row.remade : row.status === status;
}

function filter() {
  const words = plain($("#search").value).split(/\s+/).filter(Boolean);
  const status = $("#status").value, flag = $("#flag").value;
  matching = rows.filter((row) =>
    (!status || hasStatus(row, status)) &&
    (!flag || flagsOf(row).some((each) => flag === ANY_FLAG || kindOfFlag(each) === flag)) &&
    words.every((word) => searchable(row).includes(word)));
  // What needs someone comes first.
  const urgency = (row) => (row.status === "failed" ? 0 : flagsOf(row).length ? 1 : row.status === "done" ? 2 : 3);
  matching.sort((first, second) => urgency(first) - urgency(second));
  $("#shown").textContent = `${matching.length} shown`;
}

// Only cards that have changed are made again, so that the page neither flickers nor jumps.
function draw(count) {
  const earlier = cards;
  cards = new Map();
  for (const row of matching.slice(0, Math.max(count, AT_A_TIME))) {
    const key = JSON.stringify({ ...row, text: isRejected(row) });
    cards.set(key, earlier.get(key) ?? card(row));
  }
  const main = $("main"), wanted = [...cards.values()];
  for (const [key, old] of earlier) if (!cards.has(key)) old.remove();
  wanted.forEach((each, place) => main.children[place] === each || main.insertBefore(each, main.children[place] ?? null));
}

function load() {
  const script = element("script", { src: `gallery-rows.js?${Date.now()}` });
  script.onload = () => {
    summarise();
    filter();
    draw(cards.size);
  };
  script.onerror = () => {
    if (!rows.length) $("h1").textContent = "gallery-rows.js is missing. If this is a zip, extract all of it first.";
  };
  for (const event of ["load", "error"]) {
    script.addEventListener(event, () => (script.remove(), setTimeout(load, POLL_MILLISECONDS)));
  }
  document.head.append(script);
}

for (const control of ["#search", "#status", "#flag"]) {
  $(control).oninput = () => (filter(), draw(0), scrollTo(0, 0));
}
$("#save").onclick = saveRejects;
const actions = { previous: () => step(-1), next: () => step(1), reject: () => toggle(opened), close: () => $("dialog").close() };
for (const [name, action] of Object.entries(actions)) $(`#${name}`).onclick = action;
onkeydown = (event) => {
  const action = { ArrowLeft: actions.previous, ArrowRight: actions.next, r: actions.reject }[event.key];
  if ($("dialog").open && !event.ctrlKey && !event.metaKey) action?.();
};
new IntersectionObserver(([end]) => end.isIntersecting && draw(cards.size + AT_A_TIME), { rootMargin: "800px" })
  .observe($("#more"));
load();
