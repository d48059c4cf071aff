// The list of errors and disagreements. Its filters live in the address, as #rows?label=…, so Back and links work.
const stored = document.getElementById("rows-data");
if (stored) listRows(JSON.parse(stored.textContent), document.getElementById("rows"));

function listRows({ targets, samples, words }, section) {
  const PAGE = 20;
  const [form, more] = ["form", "button"].map((tag) => section.querySelector(tag));
  const fields = form.elements;
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const make = (tag, className, ...children) => {
    const node = Object.assign(document.createElement(tag), { className });
    node.append(...children);
    return node;
  };
  const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
  const MODELS = {
    target: (ours) => ours[2] === false,
    incumbent: (_, theirs) => theirs[2] === false,
    lost: (ours, theirs) => ours[2] === false && theirs[2],
    won: (ours, theirs) => ours[2] && theirs[2] === false,
    differ: (ours, theirs) => !same(ours[0], theirs[0]),
  };
  const CONFIDENCES = { "0.9-1": "≥ 0.9", "0.8-1": "≥ 0.8", "0.5-1": "≥ 0.5", "0-0.8": "< 0.8", "0-0.5": "< 0.5" };
  // A row with no label goes under both answers.
  const labelsOf = ([, , label, ours, theirs]) => (label === null ? [ours[0] ?? [], theirs?.[0] ?? []] : [label]).flat();
  const texts = {};
  const textOf = (position) => (texts[position] ??= fold(samples[position][2].map((turn) => turn[2]).join("\n")));
  let limit = PAGE;

  function menu(name, options, chosen, any = true) {
    const entries = Object.entries(options);
    fields[name].replaceChildren(...(any ? [new Option(words[`any_${name}`], "")] : []));
    fields[name].append(...entries.map(([value, text]) => new Option(text, value)));
    fields[name].hidden = entries.length < 2 && !(any && chosen);
    fields[name].value = Object.hasOwn(options, chosen) ? chosen : "";
    return fields[name].value;
  }
  const named = (names) => Object.fromEntries([...names].map((name) => [name, name]));

  function show() {
    const asked = new URLSearchParams(location.hash.split("?")[1]);
    const target = targets.find(({ name }) => name === asked.get("target")) ?? targets[0];
    const withAsked = (name, values) => named(new Set([...values, asked.get(name)].filter(Boolean).sort()));
    menu("target", named(targets.map(({ name }) => name)), target.name, false);
    const question = menu("question", withAsked("question", target.rows.map((row) => row[1])), asked.get("question"));
    const ofQuestion = target.rows.filter((row) => !question || row[1] === question);
    const label = menu("label", withAsked("label", ofQuestion.flatMap(labelsOf)), asked.get("label"));
    const model = menu("model", target.models, asked.get("model"));
    const confident = target.rows.some((row) => row[3][1] !== null);
    const range = menu("confidence", confident ? CONFIDENCES : {}, asked.get("confidence"));
    const [low, high] = range.split("-").map(Number);
    fields.text.value = asked.get("text") ?? "";
    const wanted = fold(fields.text.value).split(/\s+/).filter(Boolean);

    const rows = ofQuestion.filter((row) => {
      const [position, , , ours, theirs] = row;
      return (
        (!label || labelsOf(row).includes(label)) &&
        (!model || MODELS[model](ours, theirs)) &&
        (!range || (ours[1] !== null && ours[1] >= low && (ours[1] < high || high === 1))) &&
        wanted.every((word) => textOf(position).includes(word) || fold(samples[position][1]) === word)
      );
    });
    // The candidate's own errors lead, still the most confident first.
    rows.sort((a, b) => (b[3][2] === false) - (a[3][2] === false));
    section.querySelector("output").value = `${rows.length.toLocaleString("en")} / ${target.rows.length.toLocaleString("en")}`;
    document.getElementById("rows-note").textContent = target.note;
    document.getElementById("rows-list").replaceChildren(...rows.slice(0, limit).map((row) => drawn(row, target)));
    more.hidden = rows.length <= limit;
  }

  function drawn([position, question, label, ours, theirs], target) {
    const [source, sample, turns] = samples[position];
    const reading = (name, [value, confidence, right]) => {
      const text = value === null ? words.no_answer : [value].flat().join(" | ") || words.no_tags;
      const tone = { true: "toned good", false: "toned bad" }[right] ?? "";
      return [make("dt", "", name), make("dd", "", make("span", tone, text), " ", make("small", "", confidence?.toFixed(2) ?? ""))];
    };
    const facts = turns.flatMap(([field, role, text]) => [make("dt", "", role ?? field), make("dd", "quote", text)]);
    const readings = [
      ...(label === null ? [] : reading(words.label, [label])),
      ...reading(target.name, ours),
      ...(theirs ? reading(target.incumbent, theirs) : []),
    ];
    const about = make("p", "note", `${source}/${sample} · ${question}`);
    return make("div", "sample", make("dl", "facts", ...facts), make("dl", "facts readings", ...readings), about);
  }

  // Typing makes one step of the history, not one a letter.
  let typing = false;
  form.addEventListener("input", (event) => {
    const filters = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    if (["target", "question"].includes(event.target.name)) filters.delete("label");
    history[typing && event.target === fields.text ? "replaceState" : "pushState"](null, "", `#rows?${filters}`);
    typing = event.target === fields.text;
    limit = PAGE;
    show();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => { limit *= 4; show(); });
  const arrive = () => {
    typing = false;
    limit = PAGE;
    show();
    if (location.hash.startsWith("#rows?")) section.scrollIntoView();
  };
  addEventListener("hashchange", arrive);
  form.hidden = false;
  arrive();
}

// Paper cannot be clicked, so what is folded opens for printing.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
