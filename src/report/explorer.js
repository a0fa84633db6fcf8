// Shows one method at a time, and follows the names that are clicked across its columns.
const [select, main, removed] = ["select", "main", "#removed"].map((query) => document.querySelector(query));
const TOKEN = /([%&]?"(?:[^"\\]|\\.)*"|[%&$@#]?[\w.]+)/;
const HUES = [50, 190, 310, 110, 15, 250];
let clicks = 0;

function markNames(pre) {
  const labels = new Set([...pre.children].map((line) => line.textContent.match(/^(\S+?)[(:]/)?.[1]));
  for (const line of pre.children) {
    const mark = (part) => {
      if (!/^[%&]/.test(part) && !labels.has(part)) return part;
      const span = document.createElement("span");
      span.textContent = span.dataset.name = part;
      return span;
    };
    line.replaceChildren(...line.textContent.split(TOKEN).map(mark));
  }
}

function show() {
  const template = document.querySelectorAll("template")[select.selectedIndex];
  main.replaceChildren(template?.content.cloneNode(true) ?? "");
  main.querySelectorAll("pre").forEach(markNames);
}

main.addEventListener("click", ({ target }) => {
  target.closest("h2")?.parentElement.classList.toggle("folded");
  const clicked = target.closest("[data-name]");
  if (!clicked) return;
  const [follows, hue] = [!clicked.classList.contains("followed"), HUES[clicks++ % HUES.length]];
  for (const mention of main.querySelectorAll(`[data-name="${CSS.escape(clicked.dataset.name)}"]`)) {
    mention.classList.toggle("followed", follows);
    mention.style.setProperty("--hue", hue);
  }
});
removed.addEventListener("change", () => main.classList.toggle("shows-removed", removed.checked));
select.addEventListener("change", show);
show();
