// The server words everything and decides what comes next. Samples only ever reach the page as textContent.
const $ = (id) => document.getElementById(id);
const search = $("search");
const fold = (text) => text.normalize("NFKC").toLowerCase().replace(/[_-]/g, " ");

// Both outlive a reload, and belong to this tab and this address alone.
const tab = (sessionStorage.tab ??= String(Math.random()));
const done = JSON.parse(sessionStorage[location.pathname] ?? "[]");

let item = null;
let shown = [];
let marked = new Set();
let active = -1;
let busy = false;

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className, dir: "auto" });
  node.append(...children);
  return node;
}

async function call(action, body = {}, then = () => {}) {
  if (busy) return;
  busy = true;
  document.body.ariaBusy = "true";
  let error = "";
  try {
    const response = await fetch(action, { method: "POST", body: JSON.stringify({ tab, ...body }) });
    const reply = await response.json();
    error = reply.error ?? "";
    if (!error) {
      then();
      sessionStorage[location.pathname] = JSON.stringify(done);
      show(reply);
    }
  } catch {
    error = document.body.dataset.gone;
  }
  Object.assign($("error"), { textContent: error, hidden: !error });
  if (error) scrollTo(0, 0);
  busy = false;
  document.body.ariaBusy = "false";
}

function give(outcome, rest = {}) {
  const place = { position: item.position, question: item.question };
  call("label", { ...place, outcome, ...rest }, () => done.push(place));
}

function undo() {
  if (done.length) call("undo", done.at(-1), () => done.pop());
}

function show(reply) {
  item = reply.item;
  $("count").textContent = reply.count;
  $("progress").value = reply.progress;
  $("outlook").textContent = reply.outlook;
  $("status").className = item ? "" : "settled";
  $("settled").hidden = !!item;
  $("undo").disabled = !done.length;
  $("row").hidden = !item;
  if (!item) return;

  $("row").dataset.position = item.position;
  $("state").replaceChildren(...item.state.flatMap(part));
  $("state").scrollTop = item.state.some(({ turns }) => turns) ? $("state").scrollHeight : 0;
  $("question").textContent = item.question;
  $("instructions").textContent = item.instructions;
  Object.assign(search, { value: "", placeholder: item.placeholder });
  const given = item.options.filter((option) => option.given).length;
  for (const button of $("outcomes").children) {
    const { outcome } = button.dataset;
    const nothingElse = !item.free && given === item.options.length;
    button.hidden = (outcome === "all" && given < 2) || (outcome === "none" && (!given || nothingElse));
    button.lastChild.textContent = keyName(button.dataset.key);
  }
  marked = new Set();
  active = -1;
  list();
  scrollTo(0, 0);
  focusSearch();
}

function part({ name, text, turns }) {
  const turn = ({ role, text }) =>
    element("p", `text turn ${role === turns[0].role ? "" : "other"}`, element("span", "role", role), text);
  return [element("h2", "", name), ...(turns ? turns.map(turn) : [element("p", "text", text)])];
}

// On a phone, focus would cover the sample with a keyboard.
const focusSearch = () => matchMedia("(pointer: coarse)").matches || search.focus({ preventScroll: true });

// Where digits are part of an answer, they are typed, and the shortcuts move to Alt.
const keyName = (key) => (item.digits_are_text ? `Alt+${key}` : key);

function list() {
  const typed = fold(search.value).trim();
  const words = typed.split(/\s+/);
  const has = (text) => words.every((word) => fold(text).includes(word));
  const rank = ({ name }) => (fold(name) === typed ? 0 : has(name) ? 1 : 2);
  shown = item.options.filter((option) => item.free || has(`${option.name} ${option.description}`));
  if (typed && !item.free) shown.sort((a, b) => rank(a) - rank(b));

  $("given").replaceChildren();
  $("others").replaceChildren();
  shown.forEach((option, at) => {
    const key = element("kbd", "", at < 9 ? keyName(at + 1) : "");
    const button = element("button", `option ${at === active ? "active" : ""}`, key, element("span", "", option.name));
    if (option.description) button.append(element("small", "", option.description));
    button.ariaPressed = marked.has(option);
    button.onclick = (event) => choose(option, event.shiftKey);
    $(option.given || typed ? "given" : "others").append(button);
  });
  $("save").hidden = !item.free && !item.tags && !marked.size;
  document.querySelector(".active")?.scrollIntoView({ block: "nearest" });
}

function choose(option, mark) {
  if (!option) return;
  const tag = item.tags && !option.given;
  if (!tag && (!mark || item.tags)) return give("right", { values: [option.value] });
  marked.delete(option) || marked.add(option);
  search.value = "";
  active = -1;
  list();
  focusSearch();
}

function submit(event) {
  event.preventDefault();
  const values = [...marked].map((option) => option.value);
  if (active >= 0) choose(shown[active]);
  else if (search.value.trim()) item.free && give("right", { typed: search.value });
  else if (values.length) give("right", { values: item.tags ? [values] : values });
  // An empty set is an answer, but never one to give by a stray Enter.
  else if (item.tags && event.submitter && event.submitter === document.activeElement) give("right", { values: [[]] });
}

const PUNCTUATION = { Equal: "=", Minus: "-", Slash: "/" };

function onKey(event) {
  if (event.isComposing) return;
  const control = event.ctrlKey || event.metaKey;
  if (control && event.code === "KeyZ" && !search.value) {
    event.preventDefault();
    return undo();
  }
  if (control || $("row").hidden) return;
  const digit = /^(?:Digit|Numpad)([1-9])$/.exec(event.code)?.[1];
  const key = event.altKey ? (PUNCTUATION[event.code] ?? event.key) : event.key.replace("?", "/");
  const outcome = [...$("outcomes").children].find((button) => button.dataset.key === key && !button.hidden);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const shortcut = event.altKey || !item.digits_are_text;
  // A key held down must not label row after row.
  if (event.repeat && (digit || outcome || event.key === "Enter") && shortcut) return event.preventDefault();

  if (outcome && (event.altKey || (shortcut && !search.value))) give(outcome.dataset.outcome);
  else if (digit && shortcut) choose(shown[digit - 1], event.shiftKey && event.key !== digit);
  else if (step) {
    active = Math.max(-1, Math.min(shown.length - 1, active + step));
    list();
  } else if (event.key === "Escape") {
    search.value = "";
    active = -1;
    list();
  } else return event.key.length === 1 && event.key !== " " && search.focus();
  event.preventDefault();
}

search.oninput = () => {
  active = search.value.trim() && !item.free ? 0 : -1;
  list();
};
$("entry").onsubmit = submit;
$("undo").onclick = undo;
for (const button of $("outcomes").children) button.onclick = () => give(button.dataset.outcome);
addEventListener("keydown", onKey);
call("next");
