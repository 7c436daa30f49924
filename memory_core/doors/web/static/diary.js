"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Keys: j and k choose an item; any other key presses the control that has it as its data-key.
const items = all("[data-item]");
let chosen = 0;

function choose(index) {
  chosen = Math.max(0, Math.min(index, items.length - 1));
  items.forEach((item, n) => item.classList.toggle("chosen", n === chosen));
}

function inView(item) {
  return all("h2, form", item).some((part) => {
    const { top, bottom } = part.getBoundingClientRect();
    return (top + bottom) / 2 > 0 && (top + bottom) / 2 < innerHeight;
  });
}

function show(index) {
  choose(index);
  items[chosen].focus({ preventScroll: true });
  items[chosen].scrollIntoView({ block: "nearest" });
}

// After a decision the page loads again, and the next item has taken the decided one's place.
const resumed = Number(sessionStorage.getItem("chosen"));
sessionStorage.removeItem("chosen");
choose(resumed);
if (resumed && items.length) addEventListener("load", () => inView(items[chosen]) || show(chosen));
items.forEach((item, n) => {
  item.addEventListener("submit", () => sessionStorage.setItem("chosen", n));
  item.addEventListener("focusin", () => choose(n));
  // Confirm takes the wording in the box, so a box that is folded away holds no change.
  for (const box of all("details > textarea", item)) {
    box.parentElement.addEventListener("toggle", () => {
      if (!box.parentElement.open) box.value = box.defaultValue;
    });
  }
});

addEventListener("scroll", () => {
  if (items.length && !inView(items[chosen]) && items.some(inView)) choose(items.findIndex(inView));
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const inField = event.target.matches("input, textarea, select");
  if (inField && event.key === "Escape") (event.target.closest("[data-item]") ?? event.target.closest("details")?.firstElementChild)?.focus();
  if (event.target.matches("textarea") && event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    event.target.form.querySelector("button").click();
  }
  if (inField || event.repeat) return;
  const step = { j: 1, k: -1 }[event.key];
  const control = all("[data-key]", items[chosen]).find((each) => each.dataset.key === event.key);
  if (step && items.length) return show(chosen + step);
  if (!control) return;
  event.preventDefault();
  if (items.length && !inView(items[chosen])) {
    show(chosen); // Nothing is decided unseen.
  } else if (control.matches("summary")) {
    control.parentElement.open = true;
    control.nextElementSibling.focus();
  } else {
    control.click();
  }
});

// Going back, unlike loading the page anew, brings back what was typed and ticked.
for (const link of all("[data-back]")) {
  link.addEventListener("click", (event) => {
    if (history.length === 1) return;
    event.preventDefault();
    history.back();
  });
}

// Search as you type. The server renders the page, and only its results are taken.
function mark(query) {
  const words = query.match(/[\p{L}\p{N}_]{3,}|\p{sc=Han}{2}/gu);
  if (!words) return;
  const pattern = new RegExp(`(${words.join("|")})`, "giu");
  for (const element of all("[data-mark]")) {
    const parts = element.textContent.split(pattern);
    element.replaceChildren(...parts.map((text, n) => (n % 2 ? Object.assign(document.createElement("mark"), { textContent: text }) : text)));
  }
}

for (const form of all("[data-as-you-type]")) {
  let timer, latest = 0;
  mark(form.q.value);
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(async () => {
      const address = `?${new URLSearchParams(new FormData(form))}`, mine = ++latest;
      const text = await fetch(address).then((response) => response.text(), () => "");
      if (mine !== latest) return;
      const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("[data-live]");
      document.querySelector("[data-live]").replaceChildren(...(fresh?.childNodes ?? ["The service does not answer. Run memcore diary."]));
      history.replaceState(null, "", address);
      mark(form.q.value);
    }, 120);
  });
}

for (const select of all("[data-on-change] select")) select.addEventListener("change", () => select.form.requestSubmit());

for (const master of all("[data-select-all]")) {
  const boxes = all("[name=ids]", master.form);
  master.addEventListener("change", () => boxes.forEach((box) => (box.checked = master.checked)));
  boxes.forEach((box) => box.addEventListener("change", () => (master.checked &&= box.checked)));
}

for (const button of all("[data-copy]")) {
  button.addEventListener("click", async () => {
    try {
      const response = await fetch(button.dataset.copy);
      if (!response.ok) throw new Error(response.statusText);
      await navigator.clipboard.writeText(await response.text());
      button.textContent = "Copied";
    } catch {
      location.href = button.dataset.copy; // Shows the text to copy by hand, or what went wrong.
    }
  });
}

setInterval(() => fetch("/ping").catch(() => {}), 60_000);
