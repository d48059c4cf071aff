// A [data-filter] block shows the [data-item]s that match its search box and each of its menus.
for (const block of document.querySelectorAll("[data-filter]")) {
  const fold = (text) => text.normalize("NFKC").toLowerCase();
  const items = [...block.querySelectorAll("[data-item]")].map((node) => ({ node, text: fold(node.textContent) }));
  const [search, count, more] = ["input", "output", "button"].map((tag) => block.querySelector(tag));
  const menus = [...block.querySelectorAll("select")];
  const page = Number(block.dataset.filter);
  let limit = page;

  const show = () => {
    const words = fold(search.value).split(/\s+/);
    let matched = 0;
    for (const { node, text } of items) {
      const matches =
        words.every((word) => text.includes(word)) &&
        menus.every((menu) => !menu.value || node.dataset[menu.name].split(" ").includes(menu.value));
      node.hidden = !matches || ++matched > limit;
    }
    count.value = matched.toLocaleString("en");
    more.hidden = matched <= limit;
  };

  block.addEventListener("input", () => { limit = page; show(); });
  more.addEventListener("click", () => { limit *= 4; show(); });
  addEventListener("beforeprint", () => { limit = Infinity; show(); });
  block.querySelector(".controls").hidden = false;
  show();
}

// Paper cannot be clicked, so what is folded opens for printing.
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
