// Loaded before the page is drawn: a double click's second half may land on the page that its first half brought.
"use strict";

const DOUBLE_CLICK = { milliseconds: 500, pixels: 4 };

document.addEventListener("click", (event) => {
  if (!event.detail) return; // Pressed with a key.
  const last = JSON.parse(sessionStorage.getItem("click"));
  const near = last && Math.hypot(event.clientX - last.x, event.clientY - last.y) <= DOUBLE_CLICK.pixels;
  const submits = event.target.closest("form[method=post] button");
  if ((near && Date.now() - last.at < DOUBLE_CLICK.milliseconds) || ((near || submits) && event.detail === 2)) {
    event.preventDefault();
    event.stopPropagation();
  } else if (submits) {
    sessionStorage.setItem("click", JSON.stringify({ x: event.clientX, y: event.clientY, at: Date.now() }));
  } else {
    sessionStorage.removeItem("click"); // Another click has come between, so the next is no second half.
  }
}, true);

// A form that leads back to its own page leaves it scrolled as it was, unless the answer points at something.
document.addEventListener("submit", (event) => {
  if (event.target.method === "post") sessionStorage.setItem("place", JSON.stringify({ page: location.pathname + location.search, top: scrollY }));
});

document.addEventListener("DOMContentLoaded", () => {
  const place = JSON.parse(sessionStorage.getItem("place"));
  sessionStorage.removeItem("place");
  if (place?.page !== location.pathname + location.search) return;
  if (!document.getElementById(location.hash.slice(1))) scrollTo(0, place.top);
});
