// Filters the scenarios by verdict and by text.
(() => {
  const buttons = [...document.querySelectorAll("button")];
  const scenarios = [...document.querySelectorAll("details")];
  const search = document.querySelector("input");
  const count = document.querySelector("output");
  if (!search || !count) return;

  /** @type {string[] | undefined} */
  let texts;
  let verdict = "";
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    texts ??= scenarios.map((it) => (it.textContent ?? "").toLowerCase());
    for (const [index, text] of texts.entries()) {
      const scenario = scenarios[index];
      const hasVerdict = !verdict || scenario.dataset.verdict === verdict;
      scenario.hidden = !hasVerdict || !words.every((it) => text.includes(it));
    }
    count.value = `${scenarios.filter((it) => !it.hidden).length} shown`;
  };

  search.addEventListener("input", filter);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      verdict = button.dataset.verdict ?? "";
      for (const it of buttons) it.ariaPressed = String(it === button);
      filter();
    });
  }
})();
