// Draws the timeline a page at a time, so that a run of any length opens at once. Agent text is only ever a text node.
"use strict";
const PAGE = 200;
const LINE_KINDS = { "+": "added", "-": "removed", " ": "" };
const byId = (id) => document.getElementById(id);
const folds = JSON.parse(byId("data").textContent);
let listed = folds;
let first = 0;
let end = 0;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function prose(words) {
  return words.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
}

function expandable(className, summary, content) {
  const node = element("details", className, summary);
  node.addEventListener("toggle", () => node.append(...content()), { once: true });
  return node;
}

function bodyOf(row) {
  const parts = row.kind === "call" ? { Arguments: row.args, Output: row.output } : { "In full": row.text };
  const filled = Object.entries(parts).filter(([, words]) => words);
  return element("div", "body", ...filled.flatMap(([name, words]) => [element("h3", "", name), element("pre", "", words)]));
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function drawDiff(row) {
  const { files, left_out: leftOut, is_cut: isCut } = row.diff;
  const signed = (sign) => files.flatMap(([, lines]) => lines).filter((line) => line[0] === sign).length;
  const names = files.length > 3 ? counted(files.length, "file") : files.map(([name]) => name).join(", ");
  const about = [names, leftOut.length && `${leftOut.length} left out`, isCut && "cut short"].filter(Boolean);
  const summary = element(
    "summary",
    "",
    `Diff: ${about.join(", ")}`,
    signed("+") && element("b", "plus", `+${signed("+")}`),
    signed("-") && element("b", "minus", `−${signed("-")}`),
  );
  const drawLine = (line) => element("span", LINE_KINDS[line[0]] ?? "hunk", line);
  const command = `guard diff ${byId("rows").dataset.run} --to ${row.number.slice(1)}`;
  const rest = element("p", "aside", element("code", "", command), " shows all that had changed by then.");
  return expandable("change", summary, () => [
    ...files.flatMap(([name, lines]) => [element("h3", "", name), element("pre", "", ...lines.map(drawLine))]),
    ...leftOut.map((line) => element("p", "aside", `Left out: ${line}`)),
    ...(isCut ? [rest] : []),
  ]);
}

function drawRow(row) {
  const summary = element(
    "summary",
    "",
    element("span", "time", row.time),
    element("span", "number", row.number || row.kind),
    ...Array.from({ length: Math.min(row.depth || 0, 6) }, () => element("span", "rail")),
    row.tool && element("span", "tool", row.tool),
    element("span", "text", (row.text || "").slice(0, 300)),
    row.status && element("span", `status ${row.status}`, row.status),
  );
  const node = expandable(`row ${row.kind}`, summary, () => [bodyOf(row)]);
  node.id = `row-${row.place}`;
  const marks = (row.marks || []).map(([action, label, message]) =>
    element("p", `verdict ${action}`, element("b", "", label), ...prose(message)),
  );
  return element("div", "", node, row.diff && drawDiff(row), ...marks);
}

function drawRest(rows, from) {
  const nodes = rows.slice(from, from + PAGE).map(drawRow);
  if (from + PAGE < rows.length) {
    const more = element("summary", "repeats", "Show more of these");
    nodes.push(expandable("", more, () => drawRest(rows, from + PAGE)));
  }
  return nodes;
}

function drawFold(fold) {
  const node = element("div", "", ...fold.rows.slice(0, fold.shown).map(drawRow));
  if (fold.times > 1) {
    const calls = fold.rows.filter((row) => row.number);
    const extent = calls.length ? `, ${calls[0].number} to ${calls.at(-1).number}` : "";
    const diffs = fold.rows.slice(fold.shown).filter((row) => row.diff).length;
    const hidden = diffs ? `, with ${counted(diffs, "more diff")}` : "";
    const summary = element("summary", "repeats", `x${fold.times}${extent}${hidden}`);
    node.append(expandable("", summary, () => drawRest(fold.rows, fold.shown)));
  }
  return node;
}

function extend(from, to) {
  from = Math.max(from, 0);
  to = Math.min(to, listed.length);
  byId("rows").prepend(...listed.slice(from, first).map(drawFold));
  byId("rows").append(...listed.slice(end, to).map(drawFold));
  [first, end] = [from, to];
  byId("earlier").hidden = first === 0;
  byId("later").hidden = end === listed.length;
}

function show(list, from = 0) {
  listed = list;
  first = end = from;
  byId("rows").replaceChildren();
  extend(from, from + PAGE);
  const calls = list.reduce((sum, fold) => sum + fold.rows.filter((row) => row.number).length, 0);
  byId("count").textContent = list.length ? counted(calls, "call") : "Nothing matches";
}

const alone = (row) => ({ rows: [row], shown: 1, times: 1 });

function filter() {
  const query = byId("search").value.trim().toLowerCase();
  const passes = (row) => {
    const parts = [row.number, row.tool, row.text, row.status, row.args, row.output, row.marks, row.diff?.files, row.diff?.left_out];
    row.haystack ??= parts.join("\n").toLowerCase();
    return row.haystack.includes(query) && (row.marks || row.kind === "user" || !byId("marked").checked);
  };
  show(folds.flatMap((fold) => (fold.rows.every(passes) ? [fold] : fold.rows.filter(passes).map(alone))));
}

function reveal(place) {
  const isIt = (row) => row.place === place;
  const list = folds.flatMap((fold) => (fold.rows.slice(fold.shown).some(isIt) ? fold.rows.map(alone) : [fold]));
  const index = list.findIndex((fold) => fold.rows.some(isIt));
  if (index < 0) return;
  byId("search").value = "";
  byId("marked").checked = false;
  show(list, Math.max(index - 20, 0));
  const node = byId(`row-${place}`);
  node.classList.add("found");
  node.scrollIntoView({ block: "center" });
  node.firstChild.focus({ preventScroll: true });
}

byId("search").addEventListener("input", filter);
byId("marked").addEventListener("change", filter);
byId("earlier").addEventListener("click", () => extend(first - PAGE, end));
byId("later").addEventListener("click", () => extend(first, end + PAGE));
for (const link of document.querySelectorAll("[data-row]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    reveal(Number(link.dataset.row));
  });
}
show(folds);
